package sensor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxLine = 4 << 10
	// maxReport counts whatever comes before the report too.
	maxReport = 256 << 10
)

// value is one line of a report.
type value struct{ host, name, text string }

// readReport reads up to the next "end". Stray is a line that it could make nothing of, if there was any.
func readReport(output *bufio.Reader) (values []value, stray string, err error) {
	for size, begun := 0, false; size <= maxReport; {
		raw, err := output.ReadSlice('\n')
		size += len(raw)
		line := strings.TrimSpace(strings.ToValidUTF8(string(raw), "\uFFFD"))
		switch parts := strings.SplitN(line, ":", 3); {
		case line == "end" && begun:
			return values, stray, nil
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, "", fmt.Errorf("it wrote a line of more than %d bytes", maxLine)
		case errors.Is(err, io.EOF):
			return nil, "", errors.New("it ended")
		case err != nil:
			return nil, "", err
		case line == "begin" || line == "start":
			values, begun = nil, true
		case begun && len(parts) == 3 && parts[2] != "":
			values = append(values, value{parts[0], parts[1], strings.TrimSpace(parts[2])})
		case line != "":
			stray = line
		}
	}
	return nil, "", fmt.Errorf("it wrote more than %d bytes for one report", maxReport)
}
