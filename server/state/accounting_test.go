package state_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/server/state"
)

func TestTheUseOfGPUsIsAddedOverTheHostsThatHaveSome(t *testing.T) {
	with, without := &pb.Usage{GpuTime: durationpb.New(time.Second), PeakGpuMemoryBytes: 5}, &pb.Usage{}
	if sum := state.AddUsage(state.AddUsage(without, with), with); sum.GpuTime.AsDuration() != 2*time.Second || sum.PeakGpuMemoryBytes != 10 {
		t.Errorf("got %v", sum)
	}
	if sum := state.AddUsage(without, without); sum.GpuTime != nil {
		t.Errorf("without GPUs, got %v", sum)
	}
}
