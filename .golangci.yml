version: "2"
linters:
  enable: [depguard, errorlint, gocognit, gocritic, gosec, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      # Their errors stick, and are checked at Flush.
      exclude-functions: ["(*bufio.Writer).WriteString", "(*bufio.Writer).WriteByte"]
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck covers it
        - G115 # every protobuf field would be a finding
        # Running users' programs, on users' paths, with files that they can read, is the product.
        - G204
        - G301
        - G302
        - G304
        - G306
        - G702
        - G703
    depguard:
      rules:
        proto:
          files: ["${base-path}/proto/**"]
          allow: [gridiron/proto, gridiron/deploy/seeded]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: proto imports no other folder }]
        proto-is-only-protocol:
          files: ["${base-path}/proto/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: os, desc: files and programs belong in execd/host }
            - { pkg: net/http, desc: HTTP belongs in execd/host/web }
        policy:
          files: ["${base-path}/policy/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/deploy/seeded]
          list-mode: lax
          deny:
            - { pkg: gridiron/, desc: policy imports at most proto }
            - { pkg: os, desc: policy does no I/O }
            - { pkg: net, desc: policy does no I/O }
        host:
          files: ["${base-path}/execd/host/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/execd/host, gridiron/deploy/seeded]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: execd/host imports only proto and policy }]
        server:
          files: ["${base-path}/server/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/execd/host, gridiron/server, gridiron/deploy/seeded]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: "server imports only proto, policy and execd/host" }]
        execd:
          files: ["${base-path}/execd/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/execd, gridiron/deploy/seeded]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: execd imports only proto and policy }]
        client:
          files: ["${base-path}/client/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/execd/host, gridiron/client, gridiron/deploy/seeded]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: "client imports only proto, policy and execd/host" }]
        sge:
          files: ["${base-path}/client/sge/**"]
          list-mode: lax
          deny: [{ pkg: gridiron/client/torque, desc: what both dialects need belongs beside them in client }]
        torque:
          files: ["${base-path}/client/torque/**"]
          list-mode: lax
          deny: [{ pkg: gridiron/client/sge, desc: what both dialects need belongs beside them in client }]
        seeded:
          files: ["!$test"]
          list-mode: lax
          deny: [{ pkg: gridiron/deploy/seeded, desc: seeded is for tests }]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A comment says what the declaration cannot. Only the public library must document every name.
      - { path-except: '^client/[^/]+\.go$', linters: [revive], text: should have comment }
      - { path: execd/spawn/, linters: [gosec], text: G103 } # raw system calls take raw pointers
      - { path: _test\.go, linters: [gosec, gocognit] }
