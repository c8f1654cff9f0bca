package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// execute runs the command that the arguments name. A mistake in them gets one line, and a pointer to that command's help.
func execute(ctx context.Context, root *cobra.Command) error {
	refuseUnknownTopics(root)
	accepted := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := command.ValidateFlagGroups() // cobra would check them only after this
		accepted = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil || accepted {
		return err
	}
	return fmt.Errorf("%s\nSee '%s --help'.", onOneLine(err), command.CommandPath()) //nolint:staticcheck,revive // it is printed as it is
}

// onOneLine joins the commands that cobra suggests for an unknown one, each on a line of its own, to its complaint.
func onOneLine(err error) string {
	complaint, suggestions, found := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if !found {
		return complaint
	}
	return fmt.Sprintf("%s: did you mean %s?", complaint, strings.Join(strings.Fields(suggestions), " or "))
}

// refuseUnknownTopics mends cobra's own commands, which answer a wrong argument with a page of usage and the status 0.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			command.RunE = func(*cobra.Command, []string) error { return command.Help() }
		}
	}
}

// orUsage answers the wrong number of arguments with what they should be.
func orUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if check(command, args) != nil {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}
