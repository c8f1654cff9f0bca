package streams_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"gridiron/proto/streams"
)

// connect joins two ends through a relay that dies after passing on some bytes, losing what it holds.
func connect(a, b *streams.End, lifetime int64) {
	aSide, aRelay := net.Pipe()
	bSide, bRelay := net.Pipe()
	pass := func(to, from net.Conn) {
		_, _ = io.CopyN(to, from, lifetime)
		_, _ = aRelay.Close(), bRelay.Close()
	}
	var both sync.WaitGroup
	both.Go(func() { pass(aRelay, bRelay) })
	both.Go(func() { pass(bRelay, aRelay) })
	both.Go(func() { _ = a.Serve(aSide) })
	_ = b.Serve(bSide)
	both.Wait()
}

func TestEveryByteArrivesOnceThoughConnectionsKeepBreaking(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	want := make([]byte, 8<<20)
	_, _ = random.Read(want)
	command, process := streams.New(nil), streams.New(nil)
	done := make(chan struct{})
	go func() {
		for lifetimes := rand.New(random); ; connect(command, process, 1+lifetimes.Int64N(300_000)) {
			select {
			case <-done:
				return
			default:
			}
		}
	}()
	defer func() { close(done); command.Close(); process.Close() }()

	go func() { _, _ = command.Writer(streams.Input).Write(want) }()
	go func() {
		for frame, err := process.Receive(); err == nil; frame, err = process.Receive() {
			_ = process.Send(streams.Frame{Kind: streams.Output, Data: frame.Data})
		}
	}()
	var got []byte
	for len(got) < len(want) {
		frame, err := command.Receive()
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, frame.Data...)
	}
	if !bytes.Equal(got, want) {
		t.Error("the echo differs from what was sent")
	}
}

func TestResizePassesInputThatNobodyReads(t *testing.T) {
	sizes := make(chan streams.Size, 1)
	command, process := streams.New(nil), streams.New(func(size streams.Size) { sizes <- size })
	defer command.Close()
	go connect(command, process, 1<<40)
	for range 64 {
		if err := command.Send(streams.Frame{Kind: streams.Input, Data: []byte("unread")}); err != nil {
			t.Fatal(err)
		}
	}
	want := streams.Size{Rows: 50, Columns: 132}
	command.Resize(want)
	if got := <-sizes; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
