package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"gridiron/client"
	"gridiron/deploy/jobcmd"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/web"
	"gridiron/proto/pb"
	"gridiron/server"
)

// serveSubcommand makes this program the server, so that the two are of one build and the server can be profiled.
const serveSubcommand = "serve"

func serve(ctx context.Context, dir, address, page string) error {
	profiler := must(net.Listen("unix", filepath.Join(dir, fmt.Sprint("profiler.", os.Getpid()))))
	routes := http.NewServeMux()
	routes.HandleFunc("/cpu", pprof.Profile)
	routes.Handle("/heap", pprof.Handler("heap"))
	routes.Handle("/allocs", pprof.Handler("allocs"))
	go func() { _ = (&http.Server{Handler: routes, ReadHeaderTimeout: time.Second}).Serve(profiler) }()
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return server.Run(ctx, server.Config{Host: "head", StateDir: dir, RuntimeDir: dir, Listen: address, HTTP: must(web.Open(page)), Explain: jobcmd.WhyForPage, Log: quiet})
}

// head is a server in a process of its own.
type head struct {
	dir, address, page string
	process            *exec.Cmd
	// manager calls the server as the user who runs the benchmark.
	manager *client.Client
}

func newHead() *head {
	free, another := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	defer another.Close()
	return &head{dir: must(os.MkdirTemp(*folder, "gridiron-scale")), address: free.Addr().String(), page: another.Addr().String()}
}

func (h *head) socket() string { return filepath.Join(h.dir, hostfs.ServerSocket) }

// start starts the server, and gives the time until its first answer.
func (h *head) start(ctx context.Context) time.Duration {
	h.process = exec.Command(must(os.Executable()), serveSubcommand, h.dir, h.address, h.page)
	h.process.Stderr, h.process.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began := time.Now()
	check(h.process.Start())
	for !hostfs.Listening(h.socket()) {
		time.Sleep(time.Millisecond)
		check(ctx.Err())
	}
	h.manager = must(client.DialSocket(h.socket()))
	must(h.manager.Status(ctx, &pb.StatusRequest{}))
	return time.Since(began)
}

func (h *head) kill() {
	check(errors.Join(h.manager.Close(), h.process.Process.Kill()))
	_ = h.process.Wait() // it was killed
}

func (h *head) remove() {
	h.kill()
	check(os.RemoveAll(h.dir))
}

// memory gives what the server has resident, now and at its highest, in MiB. That includes the mapped pages of its files.
func (h *head) memory() (now, peak uint64) {
	status := must(must(procfs.NewProc(h.process.Process.Pid)).NewStatus())
	return status.VmRSS >> 20, status.VmHWM >> 20
}

// profile saves profiles of the next few seconds, and of the heap, if those were asked for.
func (h *head) profile(name string) {
	if *profiles == "" {
		return
	}
	socket := filepath.Join(h.dir, fmt.Sprint("profiler.", h.process.Process.Pid))
	profiler := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}}
	for kind, query := range map[string]string{"cpu": "?seconds=5", "allocs": "?seconds=5", "heap": ""} {
		go func() {
			if response, err := profiler.Get("http://server/" + kind + query); err == nil {
				defer response.Body.Close()
				content, _ := io.ReadAll(response.Body) // the stretch may be over sooner
				check(os.WriteFile(filepath.Join(*profiles, name+"."+kind), content, 0o644))
			}
		}()
	}
}

// commands is a folder with the real programs.
type commands string

func buildCommands() commands {
	dir := must(os.MkdirTemp(*folder, "gridiron-commands"))
	build := exec.Command("make", "-s", "build", "BUILD="+dir)
	build.Stderr = os.Stderr
	check(build.Run())
	return commands(dir)
}

func (c commands) remove() { check(os.RemoveAll(string(c))) }

// timeSubcommand makes this program time a command. The benchmark's own process would
// add milliseconds to each start, in which the stand-ins' sockets are copied and closed.
const timeSubcommand = "time"

// timeQuery gives the median time of `NAME -j JOB`, as the manager calls it on the head.
func (c commands) timeQuery(h *head, name string, tries int, job func(try int) uint64) time.Duration {
	timer := exec.Command(must(os.Executable()), timeSubcommand, filepath.Join(string(c), "gridiron-commands"), name)
	for try := range tries {
		timer.Args = append(timer.Args, fmt.Sprint(job(try)))
	}
	timer.Env, timer.Stderr = append(os.Environ(), hostfs.SocketVariable+"="+h.socket()), os.Stderr
	return must(time.ParseDuration(string(must(timer.Output()))))
}

func timeCommand(program, name string, jobs []string) {
	fmt.Print(median(len(jobs), func(try int) {
		check((&exec.Cmd{Path: program, Args: []string{name, "-j", jobs[try]}, Stderr: os.Stderr}).Run())
	}))
}
