package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// damages are shell commands that act on the file or folder $f, of which $old is an earlier copy.
var damages = map[string]string{
	"missing":   `rm -r "$f"`,
	"emptied":   `if [ -d "$f" ]; then rm -r "$f"/*; elif [ -S "$f" ]; then rm "$f"; touch "$f"; else truncate -s 0 "$f"; fi`,
	"cut short": `find "$f" -type f | while read -r g; do truncate -s $(($(stat -c %s "$g") / 2)) "$g"; done`,
	"older":     `rm -r "$f"; [ ! -e "$old" ] || cp -a "$old" "$f"`,
}

// nodeFiles are all that a node keeps. Each says what may come of damage, where it is not that all goes on as if there were none.
var nodeFiles = []struct {
	pattern string
	// refused are the damages after which the daemon names the file and does not start.
	refused string
	// told are the jobs that may lose something, if their owner is told.
	told string
}{
	{pattern: "host.pem", refused: "missing, emptied, cut short"},
	{pattern: "server-address", refused: "missing, emptied, cut short"},
	{pattern: "boot"},
	{pattern: "execd.json"},
	{pattern: "dialect"},
	{pattern: "shepherds"},
	{pattern: "shepherds/*"},
	{pattern: "results-*"},
	{pattern: "spool/*/notes"},
	{pattern: "spool/*/manifest"},
	{pattern: "spool/*/script", told: "running"},
	{pattern: "spool/*/output", told: "running ended kept"},
	{pattern: "spool", told: "running ended kept"},
}

// nodeScene opens each step's script. Three jobs are on node1 when the damage is done: one is running, one has
// ended while the daemon was away, and one has output that is kept, since its folder is missing.
const nodeScene = `set -e; cd "$1"; node=$2; export GRIDIRON_DIALECT=torque
await() { until "$@" >/dev/null 2>&1; do sleep 0.02; done; }
over() { qstat -f "$(cat $1.id)" | grep 'job_state = C'; }
why() { gridiron why "$(cut -d. -f1 $1.id)"; }
has() { [ "$(ls $1 | wc -l)" = $2 ]; }
begin() {
	printf '#!/bin/sh\necho run >>%s.runs; echo first; until [ -e %s.go ]; do sleep 0.05; done; echo last\n' $1 $1 |
		qsub -d "$PWD" -l nodes=node1 -j oe -o "$PWD/$2" >$1.id
	await sh -c "gridiron logs $(cut -d. -f1 $1.id) | grep first"
}
`

func TestANodeRebuildsEachDamagedFileOrNamesIt(t *testing.T) {
	for damage := range damages {
		t.Run(damage, func(t *testing.T) {
			t.Parallel()
			c, err := newCluster()
			defer func() {
				if err := c.stop(t.Log); err != nil {
					t.Error(err)
				}
			}()
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range nodeFiles {
				if err := c.damageNode(t.TempDir(), file.pattern, damage, strings.Contains(file.refused, damage), file.told); err != nil {
					t.Fatalf("%s: %v", file.pattern, err)
				}
			}
		})
	}
}

func (c *cluster) damageNode(dir, pattern, damage string, refused bool, told string) error {
	node := filepath.Join(c.dir, "node1")
	step := func(script string) error {
		return c.shell(nodeScene+script, dir, node, pattern, told)
	}
	if err := step(`await has "$node/spool" 0; begin kept late/kept.out; begin running running.out; mkdir old
		cp -a "$node"/* old || true; touch kept.go; await over kept; begin ended ended.out`); err != nil {
		return err
	}
	boot, err := os.ReadFile(filepath.Join(node, "boot"))
	c.crash("node1")
	if err := errors.Join(err, step(`touch ended.go; await has "$node/shepherds" 1; cp -a "$node" whole
		for f in "$node"/$3; do old=old/${f#"$node"/}; chmod -Rf u+w "$f" || true; `+damages[damage]+`; done`)); err != nil {
		return err
	}
	if refused {
		if err := step(`if gridiron execd --state "$node" --run "$node" --listen 127.0.0.1:0 --http off 2>said; then exit 1; fi
			cat said; grep -F "$node/$3" said; cp -a "whole/$3" "$node"`); err != nil {
			return err
		}
	}
	if err := errors.Join(c.start("node1"), step(`await over ended; mkdir late; touch running.go; await over running; await has "$node/spool" 0
		settled() { ! why kept | grep 'waits on'; }; await settled
		for job in running ended kept; do
			why $job; output=$(cat $job.out late/$job.out 2>/dev/null) || true; echo "$output"
			[ "$(cat $job.runs)" = run ]
			if [ "$output" = "$(printf 'first\nlast')" ] && why $job | grep ' completed\.$'; then continue; fi
			echo "$4" | grep -w $job
			{ why $job; [ $job != kept ] || echo "$output"; } | grep -E 'in the spool|no longer has it'
		done
		for file in boot execd.json dialect; do [ -e "$node/$file" ]; done; grep Spool "$node/execd.json"`)); err != nil {
		return err
	}
	now, err := os.ReadFile(filepath.Join(node, "boot"))
	if string(now) != string(boot) && pattern != "results-*" {
		return fmt.Errorf("the boot id has changed from %s to %s", boot, now)
	}
	return err
}
