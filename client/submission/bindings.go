package submission

import (
	"os"

	"gridiron/proto/pb"
)

// Fact names what the executing host knows. Where that does not apply, the variable is removed.
func Fact(name string, fact pb.Fact) *pb.Binding { return &pb.Binding{Name: name, Fact: fact} }

// FactOr has a value even where the fact does not apply.
func FactOr(name string, fact pb.Fact, otherwise string) *pb.Binding {
	return &pb.Binding{Name: name, Fact: fact, Otherwise: []byte(otherwise)}
}

// Literal is the same on every host.
func Literal(name, value string) *pb.Binding { return FactOr(name, pb.Fact_FACT_UNSPECIFIED, value) }

// Original keeps one of the submitter's variables under a prefix. One that is
// not set is removed, or -V would bring in that of an enclosing job.
func Original(prefix, name string) *pb.Binding {
	if value, set := os.LookupEnv(name); set {
		return Literal(prefix+name, value)
	}
	return &pb.Binding{Name: prefix + name}
}

// HostFileVariable points Open MPI 5, which reads neither dialect's own file, at the granted hosts.
const HostFileVariable = "PRTE_MCA_prte_default_hostfile"
