package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/web"
	"gridiron/proto/wire"
	"gridiron/server"
)

// daemonFlags declares the flags that both daemons have.
func daemonFlags(command *cobra.Command, state, run, listen, advertise *string, port string) {
	flags := command.Flags()
	flags.StringVar(state, "state", hostfs.StateDir, "folder for what must outlast a reboot")
	flags.StringVar(run, "run", hostfs.RuntimeDir, "folder for sockets, which a reboot must empty")
	flags.StringVar(listen, "listen", ":"+port, "address to listen on")
	flags.StringVar(advertise, "advertise", "", "address at which other hosts reach this one (default: the host's name and that port)")
	command.Args = cobra.NoArgs
	command.PreRunE = func(*cobra.Command, []string) error {
		syscall.Umask(0o022) // users must reach the sockets and their own scripts
		closeNewLog()
		var stateErr, runErr error
		*state, stateErr = filepath.Abs(*state)
		*run, runErr = filepath.Abs(*run)
		return errors.Join(stateErr, runErr)
	}
}

// closeNewLog keeps other users out of a log that a shell's >> has just made, since its lines name jobs, paths and
// mail addresses. A log that has lines already keeps the mode that the administrator has given it.
func closeNewLog() {
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Stderr.Chmod(info.Mode() &^ 0o007) // it may be somebody else's
	}
}

// httpFlags declares a daemon's HTTP port, and gives the function that opens it.
// A default that is taken stops nothing, since jobs matter more than charts.
func httpFlags(command *cobra.Command, serves, byDefault string, log *slog.Logger) func() (*web.Port, error) {
	address := command.Flags().String("http", byDefault, "address of "+serves+", open to all who can reach it; or "+web.Off)
	names := command.Flags().StringSlice("http-name", nil, "another name by which browsers or Prometheus call this host")
	return func() (*web.Port, error) {
		port, err := web.Open(*address, append(*names, hostName())...)
		if err != nil && command.Flags().Changed("http") {
			return nil, fmt.Errorf("--http: %w", err)
		} else if err != nil {
			log.Warn("going on without "+serves+"; choose another address with --http", "error", err)
		}
		return port, nil
	}
}

func daemonLog() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }

func serverCommand() *cobra.Command {
	config := server.Config{Host: hostName(), Log: daemonLog()}
	command := &cobra.Command{
		Use:   "server",
		Short: "Run the server, in the foreground",
	}
	openHTTP := httpFlags(command, "the status page and the metrics", web.ServerAddress, config.Log)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if config.HTTP, err = openHTTP(); err != nil {
			return err
		}
		return server.Run(command.Context(), config)
	}
	daemonFlags(command, &config.StateDir, &config.RuntimeDir, &config.Listen, &config.Advertise, wire.ServerPort)
	return command
}

func execdCommand() *cobra.Command {
	config := execd.Config{Log: daemonLog()}
	command := &cobra.Command{
		Use:   "execd",
		Short: "Run this host's exec daemon, in the foreground",
	}
	openHTTP := httpFlags(command, "the metrics", web.ExecdAddress, config.Log)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if config.Prefix, err = installPrefix(); err != nil {
			return err
		}
		if !command.Flags().Changed("slots") {
			if config.Slots, err = joinedSlots(config.StateDir, uint16(runtime.NumCPU())); err != nil {
				return err
			}
		}
		if config.HTTP, err = openHTTP(); err != nil {
			return err
		}
		return execd.Run(command.Context(), config)
	}
	daemonFlags(command, &config.StateDir, &config.RuntimeDir, &config.Listen, &config.Advertise, wire.ExecdPort)
	command.Flags().Uint16Var(&config.Slots, "slots", 0, "slots in all.q, read at first contact only; 0 makes a login node (default: as given to join, or the processors)")
	return command
}
