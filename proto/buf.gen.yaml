version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=gridiron/proto
  - local: protoc-gen-go-grpc
    out: .
    opt: module=gridiron/proto
