package private

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/plan"
)

// Up runs a cluster until ctx ends or, if there is a command, until that ends. It chooses config.Dir.
func Up(ctx context.Context, config Config, command []string) (err error) {
	if len(command) == 0 {
		config.Dir = hostfs.PrivateDir()
		return Run(ctx, config, config.announce)
	}
	// A cluster for one command leaves the user's own folder free.
	if config.Dir, err = os.MkdirTemp("/tmp", "gridiron-up"); err != nil {
		return err
	}
	return Run(ctx, config, func(ctx context.Context, socket string) error { return config.runCommand(ctx, socket, command) })
}

func (config Config) announce(ctx context.Context, socket string) error {
	fmt.Printf("A cluster of %d nodes with %d slots each is up. Ctrl-C ends it and its jobs.\n", config.Nodes, config.Slots)
	if config.HTTP != nil {
		fmt.Printf("Its status page is at %s\n", config.HTTP.URL(config.Host))
	}
	if found, _ := hostfs.FindSocket(); found != socket {
		fmt.Printf("Your commands find another cluster first. To use this one:\n  export %s=%s\n", hostfs.SocketVariable, socket)
	}
	fmt.Printf("In another terminal, try:\n  export PATH=%s:$PATH\n  qrsh hostname\n", filepath.Join(config.Prefix, "bin"))
	<-ctx.Done()
	return nil
}

func (config Config) runCommand(ctx context.Context, socket string, args []string) error {
	var page string
	if config.HTTP != nil {
		page = config.HTTP.URL(config.Host)
	}
	if page != "" && term.IsTerminal(syscall.Stderr) {
		fmt.Fprintf(os.Stderr, "The cluster's status page is at %s\n", page)
	}
	for name, value := range map[string]string{
		"GRIDIRON_PAGE":       page,
		hostfs.SocketVariable: socket,
		"PATH":                filepath.Join(config.Prefix, "bin") + ":" + os.Getenv("PATH"),
		"SGE_ROOT":            filepath.Join(config.Prefix, "lib", "gridiron"),
		"SGE_CELL":            "default",
		"SGE_CLUSTER_NAME":    "gridiron",
		"DRMAA_LIBRARY_PATH":  filepath.Join(config.Prefix, "lib", "gridiron", "lib", plan.Arch, "libdrmaa.so"),
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	process := exec.CommandContext(ctx, args[0], args[1:]...)
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGHUP) }
	return process.Run()
}
