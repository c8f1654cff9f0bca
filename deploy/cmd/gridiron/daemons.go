package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"gridiron/deploy/admin"
	"gridiron/deploy/doctor"
	"gridiron/deploy/jobcmd"
	"gridiron/deploy/private"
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
		restrictNewLog()
		var stateErr, runErr error
		*state, stateErr = filepath.Abs(*state)
		*run, runErr = filepath.Abs(*run)
		return errors.Join(stateErr, runErr)
	}
}

// restrictNewLog keeps other users out of a log that a shell's >> has just made, since its lines name jobs, paths and
// mail addresses. A log that has lines already keeps the mode that the administrator has given it.
func restrictNewLog() {
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Stderr.Chmod(info.Mode() &^ 0o007) // it may be somebody else's
	}
}

// httpFlags declares a daemon's HTTP port, and gives the function that opens it.
// If the default address is taken, the daemon runs without the port, since jobs matter more than charts.
func httpFlags(command *cobra.Command, serves, byDefault string, log *slog.Logger) func() (*web.Port, error) {
	address := command.Flags().String("http", byDefault, "address of "+serves+", open to all who can reach it; or "+web.Off)
	names := command.Flags().StringSlice("http-name", nil, "another name by which browsers or Prometheus call this host")
	return func() (*web.Port, error) {
		port, err := web.Open(*address, append(*names, hostfs.HostName())...)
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
	config := server.Config{Host: hostfs.HostName(), Explain: jobcmd.WhyForPage, Log: daemonLog()}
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
			if config.Slots, err = admin.JoinedSlots(config.StateDir, uint16(runtime.NumCPU())); err != nil {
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
	command.Flags().BoolVar(&config.NoDeviceFilter, "no-device-filter", false, "let a job open GPUs and other devices that it was not given")
	return command
}

// installPrefix is the tree that this program lies in, wherever that has been copied.
func installPrefix() (string, error) {
	program, err := os.Executable()
	return filepath.Dir(filepath.Dir(program)), err
}

func upCommand() *cobra.Command {
	config := private.Config{Host: hostfs.HostName(), Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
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
			return private.Up(command.Context(), config, args)
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().Uint16Var(&config.Nodes, "nodes", 2, "number of nodes")
	command.Flags().Uint16Var(&config.Slots, "slots", uint16(runtime.NumCPU()), "slots on each node")
	command.Flags().StringVar(&address, "http", private.Loopback, "address of the status page and the metrics, where port 0 is any free one; or "+web.Off)
	return command
}

func joinCommand() *cobra.Command {
	var options admin.JoinOptions
	var slots uint16
	command := &cobra.Command{
		Use:     "join",
		Short:   "Enrol this host, with a token from standard input, and start its exec daemon or server",
		Example: "  gridiron token | ssh node1 gridiron join",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			syscall.Umask(0o022)
			options.Host = cmp.Or(options.Host, hostfs.HostName())
			if command.Flags().Changed("slots") {
				options.Slots = &slots
			}
			return admin.Join(command.Context(), os.Stdin, os.Stdout, options)
		},
	}
	command.Flags().StringVar(&options.StateDir, "state", hostfs.StateDir, "the daemon's state folder")
	command.Flags().StringVar(&options.Host, "name", "", "this host's name in the cluster (default: its host name)")
	command.Flags().Uint16Var(&slots, "slots", 0, "slots in all.q, if the host is new; 0 makes a login node (default: its processors)")
	command.Flags().BoolVar(&options.NoStart, "no-start", false, "only enrol")
	return command
}

func pamCheckCommand() *cobra.Command {
	var allowed []string
	var runtimeDir string
	command := &cobra.Command{
		Use:   "pam-check",
		Short: "Admit a login only if the user has a job on this host (for pam_exec)",
		Long: "Exits with 0 if $PAM_USER is root, is named by --allow, or has a job on this host.\n" +
			"It asks the local exec daemon alone. If that does not answer, the login is refused.",
		Example: "  account required pam_exec.so quiet stdout /usr/bin/gridiron pam-check --allow @wheel,backup",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return admin.CheckLogin(command.Context(), os.Getenv("PAM_USER"), allowed, runtimeDir)
		},
	}
	command.Flags().StringSliceVar(&allowed, "allow", nil, "users and @groups that need no job")
	command.Flags().StringVar(&runtimeDir, "run", hostfs.RuntimeDir, "the exec daemon's folder for sockets")
	return command
}

func doctorCommand() *cobra.Command {
	var state string
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, and say what to mend",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return doctor.Report(os.Stdout, doctor.Examine(command.Context(), state), asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	command.Flags().StringVar(&state, "state", hostfs.StateDir, "the daemons' state folder")
	return command
}
