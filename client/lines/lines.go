// Package lines reads files that are too long to hold whole.
package lines

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"gridiron/client/cli"
)

// MaxLength is the most bytes that a line may have.
const MaxLength = 1 << 20

// Each hands over the lines that are not blank, without the space around them.
// It stops at the first error, and puts FILE:LINE before it.
func Each(path string, take func(line string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	defer file.Close()
	return Scan(path, file, func(number int, line string) (err error) {
		if line = strings.TrimSpace(line); strings.Contains(line, "\r") {
			err = errors.New("a line ends in a carriage return alone; save the file with line feeds")
		} else if line != "" {
			err = take(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
		return nil
	})
}

// Scan hands over every line with its number, and stops at the first error that take gives.
func Scan(name string, input io.Reader, take func(number int, line string) error) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, 64<<10), MaxLength)
	number := 1
	for ; scanner.Scan(); number++ {
		if err := cli.CheckEncoding(name, scanner.Bytes()); number == 1 && err != nil {
			return err
		}
		if err := take(number, string(cli.TrimByteOrderMark(scanner.Bytes()))); err != nil {
			return err
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: a line may have at most %d bytes", name, number, MaxLength)
	case err != nil:
		return fmt.Errorf("%s: %s", name, cli.Reason(err))
	}
	return nil
}
