package storage

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"

	"gridiron/proto/pb"
)

// A backup is this line and then, under gzip, the parts of a copy, each after its length.
const (
	backupTitle  = "Gridiron backup, format "
	backupHeader = backupTitle + "1\n"
)

// WriteBackup writes the end of the file only if every part has come, so a backup that is cut short is never read as whole.
func WriteBackup(to io.Writer, parts Parts) error {
	if _, err := io.WriteString(to, backupHeader); err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed)
	for part, err := range parts {
		if err == nil {
			_, err = protodelim.MarshalTo(packed, part)
		}
		if err != nil {
			return err
		}
	}
	return packed.Close()
}

// ReadBackup returns the header and the parts that follow it.
func ReadBackup(file io.Reader) (*pb.CopyHeader, Parts, error) {
	from := bufio.NewReader(file)
	switch line, _ := from.ReadSlice('\n'); {
	case !strings.HasPrefix(string(line), backupTitle):
		return nil, nil, errors.New("that is not a file from `gridiron backup`")
	case string(line) != backupHeader:
		return nil, nil, fmt.Errorf("the backup has format %.20q, which this release does not read", strings.TrimSpace(string(line[len(backupTitle):])))
	}
	damaged := func(err error) error { return fmt.Errorf("the backup is damaged or cut short: %w", err) }
	packed, err := gzip.NewReader(from)
	if err != nil {
		return nil, nil, damaged(err)
	}
	from = bufio.NewReader(packed)
	first, err := readPart(from)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, damaged(err)
	} else if first.Header == nil {
		return nil, nil, damaged(errors.New("it has no header"))
	}
	return first.Header, func(yield func(*pb.CopyPart, error) bool) {
		part, err := readPart(from)
		for err == nil && yield(part, nil) {
			part, err = readPart(from)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			yield(nil, damaged(err))
		}
	}, nil
}
