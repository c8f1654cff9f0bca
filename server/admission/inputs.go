package admission

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Inputs are what a request needs besides its spec. They are prepared on other goroutines, so that a large one holds up nobody else.
type Inputs struct {
	Script, Environment Blob
	History             History
}

// Blob is a script or an encoded environment. The zero value is none.
type Blob struct {
	Content, Digest []byte
}

func ScriptBlob(script []byte) (Blob, error) {
	switch {
	case len(script) > wire.MaxScript:
		return Blob{}, wire.PastLimit("the script is larger than the limit of %d MiB", wire.MaxScript>>20)
	case len(script) == 0:
		return Blob{}, nil
	}
	return newBlob(script), nil
}

func EnvironmentBlob(environment *pb.Environment) (Blob, error) {
	if err := checkEnvironment(environment); err != nil {
		return Blob{}, err
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(environment)
	return newBlob(encoded), err
}

func newBlob(content []byte) Blob {
	digest := sha256.Sum256(content)
	return Blob{content, digest[:]}
}

func checkEnvironment(environment *pb.Environment) error {
	if proto.Size(environment) > wire.MaxEnvironment {
		return wire.PastLimit("the job's variables are larger than the limit of %d MiB", wire.MaxEnvironment>>20)
	}
	variables := slices.Clone(environment.GetExported())
	for _, binding := range slices.Concat(environment.GetDefaults(), environment.GetIdentity(), environment.GetPlaceholders()) {
		value := slices.Clone(binding.Otherwise)
		for _, part := range binding.Parts {
			value = append(value, part.Otherwise...)
		}
		variables = append(variables, &pb.Variable{Name: []byte(binding.Name), Value: value})
	}
	for _, v := range variables {
		if len(v.Name) == 0 || bytes.ContainsRune(v.Name, '=') {
			return wire.Invalid("%q is not the name of a variable", v.Name)
		}
		if refusal := checkWord(v.Name, []byte("="), v.Value); refusal != nil {
			return wire.Refuse(refusal.Kind, "variable %q %v", v.Name, refusal)
		}
	}
	return nil
}
