PREFIX ?= /usr/local
BUILD  := build
TOOLS  := $(CURDIR)/.tools
ARCH   := lx-$(shell go env GOARCH)
ROOT   := $(DESTDIR)$(PREFIX)/lib/gridiron
UNITS  := $(DESTDIR)$(PREFIX)/lib/systemd/system

COMMANDS := qacct qalter qconf qdel qhold qhost qlogin qmake qmod qping qquota qrdel qresub qrls qrsh qrstat qrsub qselect qsh qstat sge_share_mon
COMMANDS += msub pbsdsh pbsnodes qdisable qenable qmgr qmove qrerun qrun qsig qstart qstop tracejob
COMMANDS += canceljob checkjob checknode diagnose mdiag mjobctl releasehold releaseres runjob sethold setres showbf showconfig showq showres showstart showstate
SCRIPTS   = $(shell git grep -lE '^\#!.*sh$$|^\# shellcheck shell=' -- .ci deploy ':!*.case' ':!*.txtar')

# Only libdrmaa.so and libtorque.so need a C compiler, and they are left out without one that has the C library's headers.
# The default compiler is of no use when Go builds for another machine.
CFLAGS ?= -O2 -Wall -Wextra
HAS_CC := $(shell $(CC) -E -include pthread.h -x c /dev/null >/dev/null 2>&1 && \
  { [ $(origin CC) != default ] || [ $(ARCH) = lx-$$(go env GOHOSTARCH) ]; } && echo yes)
LIBRARIES := $(if $(HAS_CC),$(BUILD)/libdrmaa.so.1.0 $(BUILD)/libtorque.so.2)

.PHONY: build install install-manual package demo test test-browser test-packages test-units test-vm lint proto proto-baseline clean

# The tag leaves out packages that slow every start.
GOBUILD := CGO_ENABLED=0 deploy/packaging/go-build -trimpath -tags grpcnotrace

# RACE=1 builds the daemons with the race detector, as the end-to-end tests do.
build: $(LIBRARIES)
	$(GOBUILD) -o $(BUILD)/ ./client/cmd/...
	$(if $(RACE),CGO_ENABLED=1 go build -race,$(GOBUILD)) -o $(BUILD)/ ./deploy/cmd/... ./execd/cmd/...

$(BUILD)/libdrmaa.so.1.0: $(wildcard client/drmaa/c/*)
$(BUILD)/libtorque.so.2: $(wildcard client/libtorque/c/* client/libtorque/include/*)
$(BUILD)/libdrmaa.so.1.0 $(BUILD)/libtorque.so.2: $(wildcard client/agent/c/*)
	mkdir -p $(BUILD)
	$(CC) $(CPPFLAGS) $(CFLAGS) -std=gnu11 -D_GNU_SOURCE -fPIC -shared -pthread -o $@ $(filter %.c,$^) $(LDFLAGS) -Wl,-soname,$(@F),-z,nodelete -ldl

# Every link but the one to the server's state is relative, so the tree works wherever it is copied.
install: build
	install -d $(DESTDIR)$(PREFIX)/bin $(ROOT)/bin/$(ARCH) $(ROOT)/libexec $(ROOT)/default/common $(ROOT)/mpi $(ROOT)/util $(ROOT)/stand-ins
	install $(BUILD)/gridiron $(DESTDIR)$(PREFIX)/bin
	install $(BUILD)/gridiron-commands $(BUILD)/gridiron-qsub $(BUILD)/gridiron-shepherd $(ROOT)/libexec
	install deploy/root/mpi/* $(ROOT)/mpi
	install deploy/root/util/arch deploy/root/util/complete $(ROOT)/util
	install -m 644 deploy/root/util/login.bash $(ROOT)/util
	install -D -t $(ROOT)/utilbin/$(ARCH) deploy/root/utilbin/gethostname
	install -D -m 644 -t $(ROOT)/util/resources/jsv deploy/root/util/resources/jsv/*
	chmod 755 $(ROOT)/util/resources/jsv/jsv_reject_all.sh
	install -m 644 deploy/root/settings.* deploy/root/profile.* $(ROOT)/default/common
	sed -i 's|@ROOT@|$(PREFIX)/lib/gridiron|' $(ROOT)/default/common/settings.* $(ROOT)/default/common/profile.*
	install -D -m 644 -t $(UNITS) deploy/packaging/units/*
	sed -i 's|@PREFIX@|$(PREFIX)|' $(UNITS)/gridiron-*.service
	ln -sf /var/lib/gridiron/accounting $(ROOT)/default/common/accounting
	for command in $(COMMANDS); do \
	  ln -sf ../lib/gridiron/libexec/gridiron-commands $(DESTDIR)$(PREFIX)/bin/$$command && \
	  ln -sf ../../libexec/gridiron-commands $(ROOT)/bin/$(ARCH)/$$command || exit; \
	done
	ln -sf ../lib/gridiron/libexec/gridiron-qsub $(DESTDIR)$(PREFIX)/bin/qsub
	ln -sf ../../libexec/gridiron-qsub $(ROOT)/bin/$(ARCH)/qsub
	ln -sf ../../libexec/gridiron-commands $(ROOT)/utilbin/$(ARCH)/sge_share_mon
	ln -sf ../libexec/gridiron-commands $(ROOT)/stand-ins/ssh
	ln -sf ../libexec/gridiron-commands $(ROOT)/stand-ins/rsh
ifneq ($(LIBRARIES),)
	install -D -m 644 -t $(ROOT)/include client/drmaa/c/drmaa.h
	install -D -t $(ROOT)/lib/$(ARCH) $(LIBRARIES)
	ln -sf libdrmaa.so.1.0 $(ROOT)/lib/$(ARCH)/libdrmaa.so
	ln -sf libdrmaa.so.1.0 $(ROOT)/lib/$(ARCH)/libdrmaa.so.1
	install deploy/root/pbs-config $(DESTDIR)$(PREFIX)/bin
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/torque client/libtorque/include/*
	ln -sf $(addprefix torque/,pbs_error.h pbs_ifl.h tm.h) $(DESTDIR)$(PREFIX)/include
	ln -sf gridiron/lib/$(ARCH)/libtorque.so.2 $(DESTDIR)$(PREFIX)/lib
	ln -sf libtorque.so.2 $(DESTDIR)$(PREFIX)/lib/libtorque.so
endif

# Manual pages, shell completions, docs/ and dashboards. They are apart from install, which every test pays for.
install-manual:
	umask 022 && CGO_ENABLED=0 go run -trimpath -tags manual,grpcnotrace ./deploy/cmd/gridiron write-manual $(DESTDIR)$(PREFIX)
	for file in $(wildcard docs/*.* docs/*/*); do install -D -m 644 $$file $(DESTDIR)$(PREFIX)/share/doc/gridiron/$${file#docs/} || exit; done
	install -m 644 deploy/demo/hello.c $(DESTDIR)$(PREFIX)/share/doc/gridiron
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/gridiron/monitoring $(addprefix deploy/monitoring/,prometheus.yml alerts.yml grafana.yml)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/gridiron/monitoring/dashboards deploy/monitoring/dashboards/*.json

package: $(TOOLS)/nfpm
	$(if $(LIBRARIES),,@echo 'warning: with no C compiler for $(ARCH), the packages will lack libdrmaa.so and libtorque.so' >&2)
	NFPM='$(TOOLS)/nfpm' deploy/packaging/build $(BUILD)/packages

demo:
	@$(MAKE) --no-print-directory -s install PREFIX='$(CURDIR)/$(BUILD)/demo'
	@$(BUILD)/demo/bin/gridiron up --nodes 3 --slots 2 -- deploy/demo/run

# The race detector needs a C compiler; without one the same tests run without it.
# It would only slow the packages whose logic runs on one goroutine.
PACKAGES ?= ./...
PURE     := ^gridiron/(policy/.*|server/core|deploy/sim)$$
test:
	@go list $(PACKAGES) >/dev/null
	go list $(PACKAGES) | grep -E '$(PURE)' | xargs -r go test $(TESTFLAGS)
	go list $(PACKAGES) | grep -Ev '$(PURE)' | xargs -r go test $(if $(filter 1,$(shell go env CGO_ENABLED)),-race) -timeout 25m $(TESTFLAGS)

# Needs chromium, and root, to submit and to browse as other users.
test-browser:
	go test -tags browser -run Browser $(TESTFLAGS) ./deploy/e2e

# Needs root. The packages are installed on the testbed's hosts only.
test-packages: package
	deploy/conformance/run bare deploy/packaging/cases

# The .deb under a real systemd, in the guest of test-vm.
test-units: package
	@$(MAKE) --no-print-directory -s install PREFIX='$(CURDIR)/$(BUILD)/units'
	cp $(BUILD)/packages/*.deb $(BUILD)/units/gridiron.deb
	GRIDIRON_PREFIX=$(BUILD)/units deploy/vm/run deploy/packaging/units.case

# What takes a kernel of one's own, under qemu. CASES picks some.
test-vm:
	@$(MAKE) --no-print-directory -s install PREFIX='$(CURDIR)/$(BUILD)/vm'
	GRIDIRON_PREFIX=$(BUILD)/vm deploy/vm/run $(or $(CASES),deploy/vm/cases)
	$(if $(CASES),,$(MAKE) test-units)

# SC2016 objects to $ in single quotes, which is how scripts pass commands to other hosts.
lint: $(TOOLS)/golangci-lint $(TOOLS)/buf
	@unformatted=$$(gofmt -l server execd client proto policy deploy); [ -z "$$unformatted" ] || { echo "gofmt: $$unformatted"; exit 1; }
	go vet ./...
	$(TOOLS)/golangci-lint run
	go test -tags lint -count=1 ./deploy/lint
	shellcheck --exclude=SC2016 $(SCRIPTS)
	cd proto && $(TOOLS)/buf breaking --against released.binpb.gz

proto: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc $(TOOLS)/protoc-gen-go-vtproto
	cd proto && export PATH='$(TOOLS)':"$$PATH" && buf lint && buf generate && buf generate --template buf.gen.codec.yaml

# At a release. From then on, lint refuses whatever that release could not read or call.
proto-baseline: $(TOOLS)/buf
	cd proto && $(TOOLS)/buf build --exclude-source-info -o released.binpb.gz

clean:
	rm -rf $(BUILD)

# Tools are pinned here, to keep them out of go.mod.
$(TOOLS)/buf:
	GOBIN='$(TOOLS)' go install github.com/bufbuild/buf/cmd/buf@v1.75.0
$(TOOLS)/protoc-gen-go:
	GOBIN='$(TOOLS)' go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
$(TOOLS)/protoc-gen-go-grpc:
	GOBIN='$(TOOLS)' go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
$(TOOLS)/protoc-gen-go-vtproto:
	GOBIN='$(TOOLS)' go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0
$(TOOLS)/golangci-lint:
	GOBIN='$(TOOLS)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
$(TOOLS)/nfpm:
	GOBIN='$(TOOLS)' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
