package inspect

import (
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

var (
	// mpiCall matches C's spelling, and the profiling names that Fortran's bindings have.
	mpiCall    = pattern.LazyRegexp(`^(P?MPIX?_[A-Z][a-z0-9_]+|pmpi_[a-z0-9_]+)$`)
	mpiLibrary = pattern.LazyRegexp(`^lib(mpi(ch|fort|cxx|_\w+)?|fmpich|mpichfort|lam)\.so`)
	cLibrary   = pattern.LazyRegexp(`^(lib(c|pthread)[.-]|ld-|\[vdso|linux-vdso)`)
	// cAlias matches the prefixes that glibc adds to the names that programs know.
	cAlias = pattern.LazyRegexp(`^_+(GI_+)?(libc_|new_|IO_)?`)
)

// outermostFirst gives a stack in the order of its calls.
func outermostFirst(stack *pb.Stack) []*pb.Frame {
	frames := slices.Clone(stack.Frames)
	slices.Reverse(frames)
	return frames
}

// fold leaves out what leads up to main, and what goes on inside MPI and the C library.
// Ranks that wait in the same MPI call poll in many places inside it, so their stacks would not merge.
func fold(frames []*pb.Frame) []*pb.Frame {
	if i := slices.IndexFunc(frames, func(f *pb.Frame) bool { return f.Function == "main" }); i >= 0 {
		frames = frames[i:]
	}
	for len(frames) > 1 && (inLibc(frames[0]) || frames[0].Function == "_start" || len(frames) > 2 && frames[0].Function == "" && inLibc(frames[1])) {
		frames = frames[1:]
	}
	if i := slices.IndexFunc(frames, inMPI); i >= 0 {
		name := frames[i].Function
		if mpiCall().MatchString(name) {
			name = strings.TrimLeft(name, "Pp")
		}
		return endWith(frames[:i], &pb.Frame{Function: name, Library: frames[i].Library})
	}
	own := len(frames)
	for own > 0 && inLibc(frames[own-1]) {
		own--
	}
	if own == len(frames) {
		return endWith(frames)
	}
	return endWith(frames[:own], &pb.Frame{Function: cAlias().ReplaceAllString(frames[own].Function, ""), Library: frames[own].Library})
}

// endWith appends the last frames. It also merges consecutive frames that have no name and are in the same library.
func endWith(frames []*pb.Frame, last ...*pb.Frame) []*pb.Frame {
	return slices.CompactFunc(slices.Concat(frames, last), func(a, b *pb.Frame) bool {
		return a.Function == "" && b.Function == "" && a.Library == b.Library
	})
}

func inLibc(f *pb.Frame) bool { return cLibrary().MatchString(f.Library) }

func inMPI(f *pb.Frame) bool {
	return mpiCall().MatchString(f.Function) || mpiLibrary().MatchString(f.Library)
}
