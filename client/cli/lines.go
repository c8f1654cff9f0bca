package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// MaxLineLength is the most bytes that a line of a file may have.
const MaxLineLength = 1 << 20

// A LineScanner calls take for each line of the input, until take returns an error.
type LineScanner func(name string, input io.Reader, take func(number int, line string) error) error

// EachLine reads a file that may be too long to hold in memory. It calls take for each line that is
// not blank, without the space around it. It stops at the first error, and puts FILE:LINE before that.
func EachLine(path string, take func(line string) error) error {
	return LineScanner(ScanLines).Each(path, func(_ int, line string) error { return take(line) })
}

// Each is EachLine for the lines as scan finds them, with their numbers.
func (scan LineScanner) Each(path string, take func(number int, line string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %s", path, Reason(err))
	}
	defer file.Close()
	return scan(path, file, func(number int, line string) (err error) {
		line = strings.TrimSpace(line)
		if strings.Contains(line, "\r") {
			err = errors.New("a line ends in a carriage return alone; save the file with line feeds")
		} else if line != "" {
			err = take(number, line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
		return nil
	})
}

// ScanLines is the plain LineScanner. It refuses UTF-16, and drops a byte order mark.
func ScanLines(name string, input io.Reader, take func(number int, line string) error) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, 64<<10), MaxLineLength)
	number := 1
	for ; scanner.Scan(); number++ {
		if err := CheckEncoding(name, scanner.Bytes()); number == 1 && err != nil {
			return err
		}
		if err := take(number, string(TrimByteOrderMark(scanner.Bytes()))); err != nil {
			return err
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: a line may have at most %d bytes", name, number, MaxLineLength)
	case err != nil:
		return fmt.Errorf("%s: %s", name, Reason(err))
	}
	return nil
}
