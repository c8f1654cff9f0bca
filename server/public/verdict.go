package public

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"gridiron/proto/pb"
)

// detailOf says how a run ended without naming a file or a program.
func detailOf(verdict *pb.Verdict) string {
	switch verdict.Cause {
	case pb.Cause_CAUSE_TIME_LIMIT, pb.Cause_CAUSE_CPU_LIMIT, pb.Cause_CAUSE_MEMORY_LIMIT, pb.Cause_CAUSE_SCRATCH_LIMIT,
		pb.Cause_CAUSE_DELETED, pb.Cause_CAUSE_RESCHEDULED, pb.Cause_CAUSE_HANGUP, pb.Cause_CAUSE_DEPENDENCY_FAILED:
		return verdict.Detail
	case pb.Cause_CAUSE_HOST_LOST:
		return withoutHostsWords(verdict.Detail)
	case pb.Cause_CAUSE_SPOOL_FAILED:
		return "its host's spool could not keep its files" + systemError(verdict.Detail)
	case pb.Cause_CAUSE_STEP_FAILED:
		return stepFailure(verdict) + systemError(verdict.Detail)
	}
	return ""
}

var stepFailures = map[pb.Step]string{
	pb.Step_STEP_HOST:           "its host could not prepare for it",
	pb.Step_STEP_USER:           "can't become its owner",
	pb.Step_STEP_LIMITS:         "can't set its limits or its binding",
	pb.Step_STEP_DIRECTORY:      "can't enter its working folder",
	pb.Step_STEP_FILES:          "can't open its files",
	pb.Step_STEP_EXEC:           "can't run its program or its shell",
	pb.Step_STEP_STAGE_IN:       "can't stage in its files",
	pb.Step_STEP_PROLOG:         "the queue's prolog failed",
	pb.Step_STEP_EPILOG:         "the queue's epilog failed",
	pb.Step_STEP_PARALLEL_START: "start_proc_args failed",
	pb.Step_STEP_PARALLEL_STOP:  "stop_proc_args failed",
	pb.Step_STEP_OWN_PROLOGUE:   "its prologue failed",
	pb.Step_STEP_OWN_EPILOGUE:   "its epilogue failed",
	pb.Step_STEP_NODE_PROLOGUE:  "the node's prologue failed",
	pb.Step_STEP_NODE_EPILOGUE:  "the node's epilogue failed",
}

func stepFailure(verdict *pb.Verdict) string {
	for _, stream := range []string{"input", "output"} {
		if strings.HasPrefix(verdict.Detail, "can't open "+stream+" file") {
			return "can't open its " + stream + " file"
		}
	}
	words := cmp.Or(stepFailures[verdict.Step], "a step around its command failed")
	if verdict.HookStatus != 0 {
		words += fmt.Sprint(" with status ", verdict.HookStatus)
	}
	return words
}

var systemErrors = sync.OnceValue(func() map[string]bool {
	known := map[string]bool{}
	for number := syscall.EPERM; number <= syscall.ENOTRECOVERABLE; number++ {
		known[strings.ToLower(number.Error())] = true
	}
	return known
})

// systemError gives the end of a detail, with its colon, if that is one of the kernel's errors.
func systemError(detail string) string {
	if at := strings.LastIndex(detail, ": "); at >= 0 && systemErrors()[strings.ToLower(detail[at+len(": "):])] {
		return detail[at:]
	}
	return ""
}
