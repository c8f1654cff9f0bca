// Package display reads the names of X displays.
package display

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Name is a value of $DISPLAY.
type Name struct {
	// Host is empty for a Unix socket.
	Host           string
	Number, Screen uint16
}

// Parse reads [HOST]:NUMBER[.SCREEN].
func Parse(name string) (Name, error) {
	colon := strings.LastIndex(name, ":")
	numberText, screenText, hasScreen := strings.Cut(name[colon+1:], ".")
	if !hasScreen {
		screenText = "0"
	}
	number, badNumber := strconv.ParseUint(numberText, 10, 15)
	screen, badScreen := strconv.ParseUint(screenText, 10, 8)
	if colon < 0 || errors.Join(badNumber, badScreen) != nil {
		return Name{}, fmt.Errorf("%q is not a display: write [HOST]:NUMBER[.SCREEN]", name)
	}
	host := strings.Trim(strings.TrimPrefix(name[:colon], "tcp/"), "[]")
	if host == "unix" || strings.HasPrefix(host, "unix/") || strings.HasSuffix(host, "/unix") {
		host = ""
	}
	return Name{host, uint16(number), uint16(screen)}, nil
}

func (n Name) String() string { return fmt.Sprintf("%s:%d.%d", n.Host, n.Number, n.Screen) }

// Local reports whether the name would mean another display on another host.
func (n Name) Local() bool {
	return n.Host == "" || n.Host == "localhost" || n.Host == "::1" || strings.HasPrefix(n.Host, "127.")
}
