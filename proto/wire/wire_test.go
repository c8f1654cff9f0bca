package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/proto/pb"
)

func TestARefusalSurvivesACall(t *testing.T) {
	refusal := Refuse(pb.Problem_KIND_LIMIT, "no room for %s", "\xff").Under(pb.Problem_RULE_BAD_VALUE, "mem")
	received := status.ErrorProto(status.Convert(refusal).Proto())
	for _, err := range []error{received, fmt.Errorf("submit: %w", refusal)} {
		if got := RefusalOf(err); got == nil || !proto.Equal(got.Problem, refusal.Problem) || status.Code(err) != codes.ResourceExhausted {
			t.Errorf("%v holds the refusal %v", err, got)
		}
	}
	for _, err := range []error{nil, io.EOF, status.Error(codes.Unavailable, "down")} {
		if RefusalOf(err) != nil || KindOf(err) != pb.Problem_KIND_UNSPECIFIED {
			t.Errorf("%v is taken for a refusal", err)
		}
	}
}

func TestTheShortcutDecodesAsProtobufDoes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := &pb.SubmitResponse{
			Job: rapid.Uint64().Draw(t, "job"), Head: rapid.String().Draw(t, "head"),
			Warnings: rapid.SliceOfN(rapid.String(), 0, 1).Draw(t, "warnings"), Dropped: rapid.Bool().Draw(t, "dropped"),
		}
		encoded, _ := proto.Marshal(want)
		if got, err := decodeSubmitResponse(encoded); err != nil || !proto.Equal(got, want) {
			t.Errorf("got %v and %v", got, err)
		}
	})
}

func TestAnAnswerThatIsCutShortAsksForAResend(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	response, _ := proto.Marshal(&pb.SubmitResponse{Job: 7, Head: "head"})
	answer := protowire.AppendBytes(protowire.AppendBytes(nil, nil), response)
	for length := range len(answer) + 1 {
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.ReadFull(conn, make([]byte, 2)) // the marker, and the length of an empty request
				_, _ = conn.Write(answer[:length])
				_ = conn.Close()
			}
		}()
		got, err := FastSubmit(t.Context(), socket, &pb.SubmitRequest{})
		if whole := length == len(answer); whole && got.GetJob() != 7 || !whole && status.Code(err) != codes.Unavailable {
			t.Errorf("%d of %d bytes: got %v and %v", length, len(answer), got, err)
		}
	}
}

func TestALinkBatchesThenSendsHeartbeatsUntilTheOtherEndFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, began := NewLink[int](), time.Now()
		link.Post(make([]int, maxBatch+1)...)
		batches := make(chan int, 100)
		stream, endStream := context.WithCancel(t.Context())
		defer endStream()
		err := link.Run(t.Context(), func(batch []int) error { batches <- len(batch); return nil }, func() error { <-stream.Done(); return io.EOF })
		if err == nil || time.Since(began) != LinkTimeout {
			t.Errorf("it ended after %s with %v", time.Since(began), err)
		}
		var sizes []int
		for len(batches) > 0 {
			sizes = append(sizes, <-batches)
		}
		if want := append([]int{maxBatch, 1}, make([]int, LinkTimeout/HeartbeatInterval)...); !slices.Equal(sizes, want) {
			t.Errorf("it sent batches of %v, want %v", sizes, want)
		}
	})
}

func TestALinkLastsWhileItHearsAndEndsWithTheReceiversError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(time.Hour)
		err := NewLink[int]().Run(t.Context(), func([]int) error { return io.ErrClosedPipe }, func() error {
			time.Sleep(HeartbeatInterval)
			if time.Now().After(end) {
				return io.EOF
			}
			return nil
		})
		if !errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}
