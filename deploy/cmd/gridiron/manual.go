//go:build manual

package main

import (
	"github.com/spf13/cobra"

	"gridiron/deploy/manual"
)

func init() {
	buildCommands = append(buildCommands, &cobra.Command{
		Use:    "write-manual PREFIX",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE:   func(command *cobra.Command, args []string) error { return manual.Write(args[0], command.Root()) },
	})
}
