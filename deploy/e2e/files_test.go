package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// harms are shell commands, for a state folder that has an older copy of itself beside it.
var harms = map[string]string{
	"missing": `rm -r %[1]s`,
	"emptied": `find %[1]s -type f -exec truncate -s 0 {} +`,
	"cut":     `find %[1]s -type f | while read -r f; do truncate -s $(($(wc -c <"$f") > 20000 ? 12000 : $(wc -c <"$f") / 2)) "$f"; done`,
	"older":   `rm -r %[1]s; [ ! -e ../older/%[1]s ] || cp -a ../older/%[1]s %[1]s`,
}

// A loss is some harm to files, and what must come of it.
type loss struct {
	files, harms string
	// refusal is empty if the server starts all the same. Otherwise it does after the step.
	refusal, step string
}

// liveAndAge ends jobs 1 to 3 and leaves two waiting. The folder "older" is a server's from before job 2. No daemon runs afterwards.
func (w watched) liveAndAge(server string) {
	const endJob = `qsub -sync y -wd / -N "$2" -b y true; until grep -qs ":$2:" "$1"/accounting; do sleep 0.02; done`
	dir := w.dir + "/" + server
	w.run(endJob, dir, "first")
	w.crash(server)
	w.run(`cp -a "$1" "$1/../older"`, dir)
	w.must(w.start(server))
	w.run(endJob, dir, "second")
	w.run(endJob, dir, "third")
	w.run(`qsub -h -wd / -b y true; gridiron backup "$1/backup"; echo '{}' >"$2/timeline.json"`, w.dir, dir)
	// Once a server has the last job, it has stored all before.
	w.run(`qsub -h -wd / -N lastOfAll -b y true; until grep -q lastOfAll "$1/server.db"; do sleep 0.02; done`, dir)
	for _, name := range slices.Collect(maps.Keys(w.daemons)) {
		w.crash(name)
	}
}

// try has a copy of a server suffer each loss.
func (w watched) try(server string, losses []loss) {
	for _, loss := range losses {
		for harm := range strings.FieldsSeq(loss.harms) {
			w.t.Run(strings.ReplaceAll(loss.files, "/", "-")+" "+harm, func(t *testing.T) {
				c := newIdle(t)
				c.run(`cp -a "$1/older" "$1/backup" "$2"; cp -a "$1/$3" "$2/server"; cp -a "$1/$3" "$2/latest"`, w.dir, c.dir, server)
				for file := range strings.FieldsSeq(loss.files) {
					c.run(`cd "$1/server"; `+fmt.Sprintf(harms[harm], file), c.dir)
				}
				if state := c.dir + "/server"; loss.refusal != "" {
					for range 2 { // a service manager tries again
						wantRefusal(t, loss.refusal, c.variables(), "server", "--state", state, "--run", state, "--listen", c.address+":6460", "--http", "off")
					}
					c.run(`cd "$1"; `+loss.step, state)
				}
				c.must(c.start("server"))
				c.checkHistory(loss)
			})
		}
	}
}

// newUnattended is a cluster whose daemons the test itself ends.
func newUnattended(t *testing.T) watched {
	w := newIdle(t)
	w.must(w.start("server"))
	w.run(`gridiron token | gridiron join --state "$1/node1" --name node1`, w.dir)
	w.must(w.start("node1"))
	return w
}

const (
	repair   = `gridiron repair --state .`
	moveAway = `rm -rf authority.pem accounting accounting.db raft server.db; `
	restore  = moveAway + `gridiron restore --state . ../backup`
)

// checkHistory wants every job accounted once, and no number used again.
func (w watched) checkHistory(loss loss) {
	w.run(`[ "$(qacct -j | awk '/^jobnumber/ { printf $2 }')" = 123 ]`)
	w.run(`[ "$(qsub -terse -h -wd / -b y true)" -gt 4 ]`)
	if !strings.Contains(loss.refusal, "server.db is damaged: it is an older") {
		w.run(`qstat | grep -q '^ *4 .* hqw '`)
	}
	if !strings.HasSuffix(loss.files, "accounting") {
		w.run(`until [ "$(grep -v '^#' "$1/server/accounting" | cut -d: -f6 | xargs)" = '1 2 3' ]; do sleep 0.05; done`, w.dir)
	}
}

func TestALoneServerRepairsOrNamesEachFile(t *testing.T) {
	w := newUnattended(t)
	w.liveAndAge("server")
	w.try("server", []loss{
		{files: "server.db", harms: "missing emptied cut", refusal: "server.db is damaged", step: restore},
		{files: "server.db", harms: "older", refusal: "server.db is damaged: it is an older copy", step: repair},
		{files: "server.db accounting.db", harms: "older", refusal: "server.db is damaged: it is an older copy", step: repair},
		{files: "server.db authority.pem", harms: "missing", refusal: "though accounting.db shows", step: restore},
		{files: "server.db authority.pem accounting.db", harms: "missing", refusal: "though accounting shows", step: restore},
		{files: "accounting.db", harms: "missing emptied cut older", refusal: "accounting.db is damaged", step: repair},
		{files: "accounting", harms: "missing emptied cut older"},
		{files: "authority.pem", harms: "missing emptied cut", refusal: "authority.pem is damaged", step: repair + " --new-authority"},
		{files: "timeline.json", harms: "missing emptied cut older"},
	})
}

func TestOneOfSeveralServersRepairsOrNamesEachFile(t *testing.T) {
	w := newUnattended(t)
	for _, name := range []string{"server2", "server3"} {
		w.run(`gridiron token --server | gridiron join --state "$1/$2" --name "$2"`, w.dir, name)
		w.must(w.start(name))
	}
	w.run(`until gridiron servers | grep -q 'goes on if any one'; do sleep 0.05; done`)
	w.liveAndAge("server2")

	// The others are gone, so each step must do without them.
	const alone = `gridiron servers alone --state .`
	const withoutRaft = `rm -rf raft; ` + alone
	w.try("server2", []loss{
		{files: "raft", harms: "missing", refusal: "raft is damaged: it is missing", step: alone},
		{files: "raft", harms: "older", refusal: "log.db is damaged: it is an older copy", step: withoutRaft},
		{files: "raft/member.json", harms: "missing emptied cut", refusal: "member.json is damaged", step: withoutRaft},
		{files: "raft/log.db", harms: "missing emptied cut older", refusal: "log.db is damaged", step: withoutRaft},
		{files: "raft/snapshots", harms: "missing emptied cut", refusal: "snapshots is damaged", step: withoutRaft},
		{files: "server.db", harms: "missing emptied cut", refusal: "server.db is damaged", step: restore},
		{files: "accounting.db", harms: "missing emptied cut older", refusal: "accounting.db is damaged", step: repair + "; " + alone},
		{files: "authority.pem", harms: "missing emptied cut", refusal: "authority.pem is damaged", step: "cp ../latest/authority.pem .; " + alone},
	})
}
