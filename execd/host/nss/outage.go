package nss

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// localSources answer from this host's own files, so they have no outages.
var localSources = []string{"files", "compat", "db", "systemd", "mymachines", "extrausers", "altfiles", "usrfiles", "cache"}

// Directories gives the sources of Passwd or Group that depend on a server.
func Directories(database Database) []string {
	names := sources(database)
	if database == Group {
		names = append(names, sources(Initgroups)...)
	}
	if slices.Contains(names, "compat") && includesDirectory(database) {
		included := sources(database + "_compat")
		if included == nil {
			included = []string{"nis"}
		}
		names = append(names, included...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(localSources, name) })
}

// includesDirectory reports whether the database's file has a line that sends the source "compat" on to a directory.
func includesDirectory(database Database) bool {
	file, _ := os.ReadFile("/etc/" + string(database))
	return strings.Contains("\n"+string(file), "\n+")
}

// Outage is a source that tells the C library that it is unavailable.
type Outage struct {
	Source string
	// Since is when this process first found the source unavailable.
	Since time.Time
	// Worked is set if the source is known to have answered before. If it has not, it may be a leftover in nsswitch.conf.
	Worked bool
}

type sourceKey struct {
	database Database
	name     string
}

// history has the latest outage of each source. Since is zero while the source answers.
var history = struct {
	sync.Mutex
	outages map[sourceKey]Outage
	// file, if it is not empty, has a line DATABASE SOURCE for each source that has worked.
	file string
}{outages: map[sourceKey]Outage{}}

// KeepHistory loads, and from now on saves, the list of sources that have worked, in a daemon's state folder. So a host
// that boots before its directory server does not take that source for a leftover in nsswitch.conf.
func KeepHistory(stateDir string) {
	history.Lock()
	defer history.Unlock()
	history.file = filepath.Join(stateDir, "name-sources")
	text, _ := os.ReadFile(history.file) // without the file, a source counts as working from its next answer on
	for line := range strings.Lines(string(text)) {
		database, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		history.outages[sourceKey{Database(database), name}] = Outage{Worked: true}
	}
}

// saveHistory needs the lock.
func saveHistory() {
	var text []byte
	for source, outage := range history.outages {
		if outage.Worked {
			text = fmt.Appendln(text, source.database, source.name)
		}
	}
	_ = os.WriteFile(history.file, text, 0o644) // if this fails, only the next daemon lacks the history
}

// Outages asks each directory of Passwd or Group whether it is there.
func Outages(ctx context.Context, database Database) (outages []Outage, err error) {
	for _, name := range Directories(database) {
		up, err := available(ctx, database, name)
		if err != nil {
			return nil, err
		}
		if outage := recordProbe(sourceKey{database, name}, up); !up {
			outages = append(outages, outage)
		}
	}
	return outages, nil
}

func recordProbe(source sourceKey, up bool) Outage {
	history.Lock()
	defer history.Unlock()
	outage := history.outages[source]
	firstAnswer := up && !outage.Worked
	if up {
		outage = Outage{Worked: true}
	} else if outage.Since.IsZero() {
		outage.Source, outage.Since = source.name, time.Now()
	}
	history.outages[source] = outage
	if firstAnswer && history.file != "" {
		saveHistory()
	}
	return outage
}

// available tells an outage from an unknown key, which getent's exit status does not. It looks up id 0 under
// a rule that goes on to the local file, which has that id, only if the source is unavailable.
func available(ctx context.Context, database Database, source string) (bool, error) {
	finds := func(rule string) (bool, error) {
		entry, err := run(ctx, keyNotFound, "getent", "-s", fmt.Sprint(database, ":", rule), string(database), "0")
		return entry != "", err
	}
	if found, err := finds(source + " [NOTFOUND=return] files"); err != nil || !found {
		return err == nil, err
	}
	return finds(source) // the source may have an id 0 of its own
}
