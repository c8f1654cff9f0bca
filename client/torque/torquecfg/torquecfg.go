// Package torquecfg reads torque.cfg, in which a site sets qsub's defaults and names its submit filter.
package torquecfg

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/execd/host/hostfs"
)

// Name is the file's name.
const Name = "torque.cfg"

// Where a submit host may have the file, and a filter that the file does not name. The first that exists counts.
// All but Gridiron's own folder are where builds of Torque look.
var (
	Folders = []string{hostfs.StateDir, "/var/spool/torque", "/var/lib/torque"}
	Filters = []string{"/usr/local/libexec/qsub_filter", "/usr/libexec/qsub_filter", "/usr/local/sbin/torque_submitfilter"}
)

// Config is what the file asks of qsub. The zero value asks nothing.
type Config struct {
	// Filter is the program that every script passes through.
	Filter string
	// Sleep slows down users who submit in a loop.
	Sleep time.Duration
	// Defaults are options, which a script and the command line override.
	Defaults []Default
	// AnyFolder lets -d name a folder that only the nodes have.
	AnyFolder bool
	// SendUID gives the job PBS_O_UID, and SendGroup the group that qsub runs under.
	SendUID, SendGroup bool

	// Needless are the lines that have nothing to do here, and Unknown those that cannot be read. Each says where it is, and why.
	Needless, Unknown []string
}

// Default is an option of qsub, and the line that stands for it.
type Default struct {
	script.Place
	Letter byte
	Value  string
}

const ownConnections = "Gridiron's daemons know their hosts, and carry output over their own connections"

var needless = map[string]string{
	"SERVERHOST": ownConnections, "QSUBHOST": ownConnections, "HOST_NAME_SUFFIX": ownConnections, "TRQ_IFNAME": ownConnections,
	"XAUTHPATH":     "qsub -X reads the authority file itself",
	"VALIDATEGROUP": "the server always checks group_list",
}

// Load reads this host's file, if it has one.
func Load() (c Config, err error) {
	if i := slices.IndexFunc(Folders, func(folder string) bool { return hostfs.Exists(filepath.Join(folder, Name)) }); i >= 0 {
		c, err = Read(filepath.Join(Folders[i], Name))
	}
	if i := slices.IndexFunc(Filters, hostfs.Exists); i >= 0 && c.Filter == "" {
		c.Filter = Filters[i]
	}
	return c, err
}

// Read reads lines of the form KEY VALUE or KEY=VALUE.
func Read(path string) (c Config, err error) {
	err = cli.LineScanner(cli.ScanLines).Each(path, func(number int, line string) error {
		words := strings.Fields(strings.Replace(line, "=", " ", 1))
		if line[0] == '#' || len(words) == 0 {
			return nil
		}
		if words[0] == "DEFAULTCKPT" && !strings.HasPrefix(line, "DEFAULTCKPT=") { // its value may hold an =
			words = strings.Fields(line)
		}
		return c.set(script.Place{File: path, Line: number}, words[0], append(words, "")[1])
	})
	return c, err
}

func (c *Config) set(place script.Place, key, value string) error {
	option := func(applies bool, letter byte, value string) {
		if applies {
			c.Defaults = append(c.Defaults, Default{place, letter, value})
		}
	}
	seconds, notSeconds := strconv.ParseInt(value, 10, 32)
	if notSeconds != nil && (key == "QSUBSLEEP" || key == "CLIENTRETRY") {
		return fmt.Errorf("give %s a number of seconds", key)
	}
	switch key {
	case "SUBMITFILTER":
		if !filepath.IsAbs(value) {
			return errors.New("give SUBMITFILTER the whole path of a program")
		}
		c.Filter = value
	case "QSUBSLEEP":
		c.Sleep = time.Duration(seconds) * time.Second
	case "CLIENTRETRY":
		option(seconds > 0, 'b', value)
		option(seconds < 0, 'b', longestWait)
	case "DEFAULTCKPT":
		option(true, 'c', value)
	case "RERUNNABLEBYDEFAULT":
		option(strings.EqualFold(value, "false"), 'r', "n")
	case "FAULT_TOLERANT_BY_DEFAULT":
		option(strings.EqualFold(value, "true"), 'f', "")
	case "VALIDATEPATH":
		c.AnyFolder = strings.EqualFold(value, "false")
	case "QSUBSENDUID":
		c.SendUID = true
	case "QSUBSENDGROUPLIST":
		c.SendGroup = true
	default:
		if why, known := needless[key]; known {
			c.Needless = append(c.Needless, place.Blame(fmt.Errorf("%s is not needed: %s", key, why)).Error())
		} else {
			c.Unknown = append(c.Unknown, place.Blame(fmt.Errorf("%.60q is not a known setting, and has no effect", key)).Error())
		}
	}
	return nil
}

// longestWait is the most seconds that qsub waits for a server. To Torque, a negative CLIENTRETRY means for ever.
const longestWait = "300"
