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
          allow: [gridiron/proto]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: proto imports no other folder }]
        policy:
          files: ["${base-path}/policy/**"]
          allow: [gridiron/proto, gridiron/policy]
          list-mode: lax
          deny:
            - { pkg: gridiron/, desc: policy imports at most proto }
            - { pkg: os, desc: policy does no I/O }
            - { pkg: net, desc: policy does no I/O }
        server:
          files: ["${base-path}/server/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/server]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: server imports only proto and policy }]
        execd:
          files: ["${base-path}/execd/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/execd]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: execd imports only proto and policy }]
        client:
          files: ["${base-path}/client/**"]
          allow: [gridiron/proto, gridiron/policy, gridiron/client]
          list-mode: lax
          deny: [{ pkg: gridiron/, desc: client imports only proto and policy }]
        sge:
          files: ["${base-path}/client/sge/**"]
          list-mode: lax
          deny: [{ pkg: gridiron/client/torque, desc: what both dialects need belongs beside them in client }]
        torque:
          files: ["${base-path}/client/torque/**"]
          list-mode: lax
          deny: [{ pkg: gridiron/client/sge, desc: what both dialects need belongs beside them in client }]
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: execd/spawn/, linters: [gosec], text: G103 } # raw system calls take raw pointers
      - { path: _test\.go, linters: [gosec, gocognit] }
