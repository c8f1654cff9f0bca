package submission

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"gridiron/client/script"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// StandardInput is the name of a script that was piped in.
const StandardInput = "STDIN"

// Dialect is one system's qsub, as the other's sees it.
type Dialect interface {
	// Qsub submits a job, leaving it to the other dialect to read a script of its own.
	Qsub(args []string, other Dialect) int
	// Script gives the path that a command line names, with "-" for standard
	// input and "" for none. It fails if the line is not this dialect's.
	Script(args []string) (path string, err error)
	// Marks reports whether a script has directives of this dialect.
	Marks(file *script.File) bool
	// Draft makes the job that a script asks for by itself.
	Draft(file *script.File, arguments []string) (*Draft, error)
}

// Draft is a job over which the other dialect's command line is still to be laid.
type Draft struct {
	Order
	// Seal makes the call for the order as it has come to be, with the environment that the script expects.
	Seal func(Order) (*pb.SubmitRequest, error)
}

// InDialect picks what goes with the cluster's dialect, or with the one that the user has set.
func InDialect[T any](gridEngine, torque T) (none T, _ error) {
	dialect := os.Getenv(hostfs.DialectVariable)
	if dialect == "" {
		dialect = hostfs.Dialect()
	}
	switch strings.ToLower(dialect) {
	case "", "sge":
		return gridEngine, nil
	case "torque":
		return torque, nil
	}
	return none, fmt.Errorf("%s=%s: write sge or torque", hostfs.DialectVariable, dialect)
}

// Qsub is the command where own is the cluster's dialect. The answer is in the
// dialect of the options, since whoever wrote them will read it: that is own,
// unless only the other knows them and the script is the other's too.
func Qsub(own, other Dialect) func(args []string) int {
	return func(args []string) int {
		if _, err := own.Script(args); err != nil && wholly(other, own, args) {
			return other.Qsub(args, own)
		}
		return own.Qsub(args, other)
	}
}

func wholly(dialect, rival Dialect, args []string) bool {
	path, err := dialect.Script(args)
	// Nobody should have to type a script in order to hear of a mistyped option.
	if err != nil || path == "" || path == "-" && term.IsTerminal(syscall.Stdin) {
		return false
	}
	if info, err := os.Stat(path); path != "-" && (err != nil || !info.Mode().IsRegular()) {
		return false // nor to wait for a pipe
	}
	file, err := Read(path)
	return err == nil && WrittenFor(dialect, rival, file)
}

// WrittenFor reports whether all of a script's directives are one dialect's. Those
// after its first command do not count for it, since they may be text that the script writes.
func WrittenFor(dialect, rival Dialect, file *script.File) bool {
	return dialect.Marks(file.Header()) && !rival.Marks(file)
}

// Read reads the script at a path, or for "-" the one on standard input.
func Read(path string) (*script.File, error) {
	if path == "-" {
		return script.Piped(StandardInput, wire.MaxScript)
	}
	return script.Open(path, wire.MaxScript)
}
