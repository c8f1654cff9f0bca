// Package lines reads files that are too long to hold whole.
package lines

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"gridiron/client/cli"
)

const maxLine = 1 << 20

// Each hands over the lines that are not blank, without the space around them.
// It stops at the first error, and puts FILE:LINE before it.
func Each(path string, take func(line string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	scanner.Buffer(make([]byte, 64<<10), maxLine)
	number := 1
	for ; scanner.Scan(); number++ {
		if err := cli.CheckEncoding(path, scanner.Bytes()); number == 1 && err != nil {
			return err
		}
		line := strings.TrimSpace(string(cli.TrimByteOrderMark(scanner.Bytes())))
		if strings.Contains(line, "\r") {
			err = errors.New("a line ends in a carriage return alone; save the file with line feeds")
		} else if line != "" {
			err = take(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: a line may have at most %d bytes", path, number, maxLine)
	case err != nil:
		return fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	return nil
}
