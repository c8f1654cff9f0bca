package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gridiron/deploy/private"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/web"
	"gridiron/execd/plan"
)

func upCommand() *cobra.Command {
	config := private.Config{Host: hostName(), Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	var address string
	command := &cobra.Command{
		Use:   "up [flags] [-- COMMAND...]",
		Short: "Run a private cluster on this machine, as any user",
		Long: "Runs a server and several nodes until it is interrupted or, given a command, until that ends.\n" +
			"It then ends the cluster's jobs and forgets them.",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if config.Prefix, err = installPrefix(); err != nil {
				return err
			}
			if config.HTTP, err = web.Open(address, config.Host); err != nil {
				return fmt.Errorf("--http: %w", err)
			}
			if len(args) == 0 {
				config.Dir = hostfs.PrivateDir()
				return private.Run(command.Context(), config, func(ctx context.Context, socket string) error { return announce(ctx, config, socket) })
			}
			// A cluster for one command leaves the user's own place free.
			if config.Dir, err = os.MkdirTemp("/tmp", "gridiron-up"); err != nil {
				return err
			}
			return private.Run(command.Context(), config, func(ctx context.Context, socket string) error { return runIn(ctx, config, socket, args) })
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().Uint16Var(&config.Nodes, "nodes", 2, "number of nodes")
	command.Flags().Uint16Var(&config.Slots, "slots", uint16(runtime.NumCPU()), "slots on each node")
	command.Flags().StringVar(&address, "http", private.Loopback, "address of the status page and the metrics, where port 0 is any free one; or "+web.Off)
	return command
}

func announce(ctx context.Context, config private.Config, socket string) error {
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

func runIn(ctx context.Context, config private.Config, socket string, args []string) error {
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
