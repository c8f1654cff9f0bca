package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"gridiron/client/cli"
	"gridiron/deploy/doctor"
	"gridiron/execd/host/hostfs"
)

func doctorCommand() *cobra.Command {
	var state string
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, and say what to mend",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			findings := doctor.Examine(command.Context(), state)
			if asJSON {
				if err := json.NewEncoder(os.Stdout).Encode(map[string][]doctor.Finding{"checks": findings}); err != nil {
					return err
				}
			} else {
				printFindings(findings)
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Grade == doctor.Failure }) {
				return errors.New("this host has failed a check")
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	command.Flags().StringVar(&state, "state", hostfs.StateDir, "the daemons' state folder")
	return command
}

func printFindings(findings []doctor.Finding) {
	for _, f := range findings {
		if f.Remedy != "" {
			f.Detail += ". To do: " + f.Remedy
		}
		fmt.Printf("%-8s %-12s %s\n", f.Grade, f.Check, cli.Printable(f.Detail))
	}
}
