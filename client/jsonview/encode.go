// Package jsonview declares what commands print under --json, whatever their dialect.
// docs/reference/json.md describes it for users. Fields may be added, but never renamed.
package jsonview

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/proto/pb"
)

func Write[Document any](w io.Writer, document Document) error {
	text, err := marshal(document, "")
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// WriteRecords streams {"endings": [...]}, with the accounting records that each passes to write.
// After an error the document is left unfinished, so that no reader takes a part for the whole.
func WriteRecords(w io.Writer, each func(write func(*pb.AccountingRecord) error) error) error {
	out := bufio.NewWriter(w)
	out.WriteString("{\n  \"endings\": [")
	separator := "\n    "
	err := each(func(record *pb.AccountingRecord) error {
		text, err := marshal(RecordOf(record), "    ")
		out.WriteString(separator)
		separator = ",\n    "
		_, writeErr := out.Write(text)
		return cmp.Or(err, writeErr)
	})
	if err != nil {
		return err
	}
	out.WriteString("\n  ]\n}\n")
	return out.Flush()
}

// marshal encodes a value. It also escapes the control characters that JSON allows but a terminal obeys.
func marshal[T any](value T, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	err := encoder.Encode(value)
	safe := make([]byte, 0, text.Len())
	for _, r := range strings.TrimSuffix(text.String(), "\n") {
		if r <= '~' {
			safe = append(safe, byte(r))
		} else if character := string(r); cli.Printable(character) == character {
			safe = append(safe, character...)
		} else {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		}
	}
	return safe, err
}

// timeOf returns the zero time, which JSON leaves out, for a timestamp that is absent.
func timeOf(stamp *timestamppb.Timestamp) time.Time { return render.If(stamp != nil, stamp.AsTime()) }

// enumWord turns CAUSE_HOST_LOST into host_lost.
func enumWord[Enum fmt.Stringer](value Enum) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.TrimSuffix(strings.ToLower(name), "unspecified")
}
