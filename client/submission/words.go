package submission

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// JobName turns a file's name into a job's, with _ for each letter that a job's name may not hold.
func JobName(file string) []byte {
	var name []byte
	// Unlike strings.Map, this keeps bytes that are not UTF-8.
	for _, letter := range strings.Split(path.Base(cmp.Or(file, "job")), "") {
		if strings.ContainsFunc(letter, unicode.IsControl) || strings.ContainsAny(letter, ` /:@\*?`) {
			letter = "_"
		}
		name = append(name, letter...)
	}
	return name
}

// Words gives arguments as a request holds them.
func Words(words []string) [][]byte {
	converted := make([][]byte, len(words))
	for i, word := range words {
		converted[i] = []byte(word)
	}
	return converted
}

// CheckWords refuses at once the arguments and variables that the kernel would refuse when the job starts.
func CheckWords(command *pb.Command, exported []*pb.Variable) error {
	tooLong := func(what string) error {
		return fmt.Errorf("%s is longer than the limit of %d bytes", what, wire.MaxWord)
	}
	line := len(command.Path)
	for i, argument := range command.Arguments {
		if len(argument) > wire.MaxWord {
			return tooLong(fmt.Sprint("argument ", i+1))
		}
		line += len(" ") + len(argument)
	}
	if command.Kind == pb.Command_KIND_SHELL_LINE && line > wire.MaxWord {
		return tooLong("the command line, which a shell takes as one argument,")
	}
	for _, variable := range exported {
		if len(variable.Name)+len("=")+len(variable.Value) > wire.MaxWord {
			return tooLong(fmt.Sprintf("the variable %.60s", variable.Name))
		}
	}
	return nil
}
