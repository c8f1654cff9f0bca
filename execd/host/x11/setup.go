package x11

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// setup is the first message of an X client, and the only one that forwarding changes.
type setup struct {
	// head has the byte order, a spare byte and the protocol's version.
	head  []byte
	order binary.ByteOrder
	// cookie is nil if the client shows none.
	cookie []byte
}

// padded rounds a length up to whole words.
func padded(length int) int { return (length + 3) &^ 3 }

func pad(data []byte) []byte { return append(data, make([]byte, padded(len(data))-len(data))...) }

func readSetup(client io.Reader) (*setup, error) {
	fixed := make([]byte, 12)
	if _, err := io.ReadFull(client, fixed); err != nil {
		return nil, err
	}
	s := &setup{head: fixed[:6], order: map[byte]binary.ByteOrder{'B': binary.BigEndian, 'l': binary.LittleEndian}[fixed[0]]}
	if s.order == nil {
		return nil, errors.New("not an X client")
	}
	protocol, data := int(s.order.Uint16(fixed[6:])), int(s.order.Uint16(fixed[8:]))
	rest := make([]byte, padded(protocol)+padded(data))
	_, err := io.ReadFull(client, rest)
	if string(rest[:protocol]) == cookieProtocol {
		s.cookie = rest[padded(protocol):][:data]
	}
	return s, err
}

// with gives the message with another cookie, or without any.
func (s *setup) with(cookie []byte) []byte {
	message := slices.Concat(s.head, make([]byte, 6))
	if cookie == nil {
		return message
	}
	s.order.PutUint16(message[6:], uint16(len(cookieProtocol)))
	s.order.PutUint16(message[8:], uint16(len(cookie)))
	return pad(append(pad(append(message, cookieProtocol...)), cookie...))
}

// refuse answers as an X server would, so that the client prints the reason.
func (s *setup) refuse(client io.Writer, reason string) {
	reason = "gridiron: " + reason[:min(len(reason), 240)] + "\n"
	message := slices.Concat([]byte{0, byte(len(reason))}, s.head[2:], make([]byte, 2))
	s.order.PutUint16(message[6:], uint16(padded(len(reason))/4))
	_, _ = client.Write(pad(append(message, reason...)))
}
