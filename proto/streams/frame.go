package streams

import (
	"bytes"
	"encoding/binary"
	"io"
)

func appendFrame(buffer []byte, frame Frame) []byte {
	buffer = binary.BigEndian.AppendUint32(append(buffer, byte(frame.Kind)), uint32(len(frame.Data)))
	return append(buffer, frame.Data...)
}

func readFrame(reader io.Reader) (Frame, error) {
	var header [5]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length > MaxData {
		return Frame{}, errProtocol
	}
	frame := Frame{Kind(header[0]), make([]byte, length)}
	_, err := io.ReadFull(reader, frame.Data)
	return frame, err
}

func countFrame(kind Kind, count uint64) Frame {
	return Frame{kind, binary.BigEndian.AppendUint64(nil, count)}
}

// ExitFrame tells a process's exit status, which is 128 + N after signal N.
func ExitFrame(status uint8) Frame { return Frame{Exit, []byte{status}} }

// Status reads an ExitFrame.
func (f Frame) Status() int {
	if len(f.Data) != 1 {
		return 255
	}
	return int(f.Data[0])
}

// Writer sends what is written to it as frames of one kind.
func (e *End) Writer(kind Kind) io.Writer { return writer{e, kind} }

type writer struct {
	end  *End
	kind Kind
}

func (w writer) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += MaxData {
		if err := w.end.Send(Frame{w.kind, bytes.Clone(data[sent:min(len(data), sent+MaxData)])}); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}
