package mompriv

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config has the settings in mom_priv/config that take effect.
type Config struct {
	// CheckScript is the health check, or "".
	CheckScript string
	// Ignored says what has no effect, with its file and line.
	Ignored []string

	// The check runs after every checkInterval status updates, unless that is 0.
	checkInterval            int
	statusUpdateTime         time.Duration
	checkAtStart, checkAtEnd bool
	downOnError              bool
	scriptTimeout            time.Duration
	reducedChecks            bool
}

var errNoEffect = errors.New("it has no effect in Gridiron")

// parseConfig skips a bad line, as Torque does.
func parseConfig(file, text string) Config {
	c := Config{checkInterval: 1, statusUpdateTime: 45 * time.Second, scriptTimeout: 5 * time.Minute}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if err := c.set(strings.ToLower(words[0]), strings.Join(words[1:], " ")); err != nil {
			c.Ignored = append(c.Ignored, fmt.Sprintf("%s:%d: %.60s: %v", file, i+1, words[0], err))
		}
	}
	return c
}

func (c *Config) set(name, value string) error {
	switch name {
	case "$node_check_script":
		if !strings.HasPrefix(value, "/") {
			return fmt.Errorf("%.60q is not an absolute path", value)
		}
		c.CheckScript = value
		return nil
	case "$node_check_interval":
		return c.setInterval(value)
	case "$node_check_on_job_start":
		return setFlag(&c.checkAtStart, value)
	case "$node_check_on_job_end":
		return setFlag(&c.checkAtEnd, value)
	case "$down_on_error":
		return setFlag(&c.downOnError, value)
	case "$reduce_prolog_checks":
		return setFlag(&c.reducedChecks, value)
	case "$status_update_time":
		return setSeconds(&c.statusUpdateTime, value)
	case "$prologalarm":
		return setSeconds(&c.scriptTimeout, value)
	}
	return errNoEffect
}

// setInterval reads a list such as 5,jobstart,jobend. Without a number, the check runs only at those events.
func (c *Config) setInterval(value string) error {
	interval, items := 0, strings.Fields(strings.ReplaceAll(value, ",", " "))
	if len(items) == 0 {
		return errors.New("it has no value")
	}
	for _, item := range items {
		if number, err := strconv.ParseUint(item, 10, 16); err == nil {
			interval = int(number)
		} else if item != "jobstart" && item != "jobend" {
			return fmt.Errorf("%.60q is not a number, jobstart or jobend", item)
		}
	}
	c.checkInterval = interval
	c.checkAtStart = c.checkAtStart || slices.Contains(items, "jobstart")
	c.checkAtEnd = c.checkAtEnd || slices.Contains(items, "jobend")
	return nil
}

// setFlag goes by the first letter, as Torque does.
func setFlag(into *bool, value string) error {
	switch word := strings.ToLower(value); {
	case word == "on" || strings.IndexAny(word, "ty1") == 0:
		*into = true
	case word == "off" || strings.IndexAny(word, "fn0") == 0:
		*into = false
	default:
		return fmt.Errorf("%.60q is neither true nor false", value)
	}
	return nil
}

func setSeconds(into *time.Duration, value string) error {
	seconds, err := strconv.ParseUint(value, 10, 17)
	if err != nil || seconds == 0 {
		return fmt.Errorf("%.60q is not a number of seconds from 1 to 131071", value)
	}
	*into = time.Duration(seconds) * time.Second
	return nil
}
