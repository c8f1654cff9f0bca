# Generated encoders. Protobuf's own work by reflection, which was a sixth of a submit and a fifth of the server's time for an array.
version: v2
inputs:
  - directory: .
    paths: [gridiron/v1/job.proto, gridiron/v1/run.proto, gridiron/v1/record.proto, gridiron/v1/commit.proto, gridiron/v1/node.proto, gridiron/v1/status.proto, gridiron/v1/config.proto, gridiron/v1/history.proto, gridiron/v1/shepherd.proto, gridiron/v1/files.proto, gridiron/v1/remote.proto]
plugins:
  - local: protoc-gen-go-vtproto
    out: .
    opt: [module=gridiron/proto, features=marshal+size+unmarshal+clone]
