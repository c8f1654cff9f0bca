# Building protobuf's tables by reflection was a sixth of a submit, so what qsub sends has encoders of its own.
version: v2
inputs:
  - proto_file: gridiron/v1/job.proto
plugins:
  - local: protoc-gen-go-vtproto
    out: .
    opt: [module=gridiron/proto, features=marshal+size]
