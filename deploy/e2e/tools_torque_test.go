package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// newTorqueTool has a queue as Torque sites do, in which ended jobs stay listed.
func newTorqueTool(test *testing.T) *tool {
	t := newTool(test, "torque")
	t.run(`qmgr -c 'create queue batch queue_type=execution,enabled=true,started=true' && qmgr -c 'set server default_queue=batch,keep_completed=300'`)
	return t
}

const torqueID = `^\d+(?:\[\])?\.\S+$`

func TestToolNextflowOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.defineProject()
	t.write(".command.run", "#!/bin/bash", "#PBS -N nf-ALIGN_1", "#PBS -P lab", "#PBS -o @/.command.log", "#PBS -j oe", "#PBS -q batch",
		"#PBS -l nodes=1:ppn=2", "#PBS -l walltime=01:00:00", "#PBS -l mem=1gb", gated, "echo done")
	job := t.match(torqueID, t.run("qsub -N nf-ALIGN_1 .command.run"))
	const states = `set -o pipefail; qstat -f -1 batch | { grep -E '(Job Id:|job_state =)' || true; }`
	t.equal(t.run(states), "Job Id: "+job+"\n    job_state = R")
	array := t.match(torqueID, t.run("qsub -h -t 0-1 .command.run"))
	t.match("(?m)^Job Id: "+regexp.QuoteMeta(array)+"\n +job_state = H", t.run(states))
	t.run("qdel $1 $2", strings.Replace(array, "[]", "[0]", 1), strings.Replace(array, "[]", "[1]", 1))
	t.finish()
	t.match("(?m)^Job Id: "+regexp.QuoteMeta(job)+"\n +job_state = C", t.run(states))
	t.equal(t.run("cat .command.log"), "done")
}

func TestToolCromwellOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("script", gated, "echo 0 >rc")
	const submit = `qsub -N cromwell_1a2b -lwalltime=1:00:00,nodes=1:ppn=2,mem=512mb -d "$PWD" -o "$PWD/out" -e "$PWD/err" script`
	t.run("qstat $1 && qdel $2", t.match(`(\d+)`, t.run(submit)), t.match(`(\d+)`, t.run(submit)))
	t.finish()
	t.equal(t.run("cat rc"), "0")
	t.equal(t.try("qstat 99").status != 0, true)
}

func TestToolMartianOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("stage", "#PBS -N ID.sample.fork0.main", "#PBS -V", "#PBS -l nodes=1:ppn=2", "#PBS -l mem=1gb", "#PBS -o @/_stdout", "#PBS -e @/_stderr", "echo done")
	t.match(torqueID, t.run("qsub <stage 2>&1"))
	t.drain()
	t.equal(t.run("cat _stdout"), "done")
}

func TestToolIPyParallelOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("engines", "#!/bin/sh", "#PBS -V", "#PBS -N ipengine", "#PBS -t 1-2", "#PBS -q batch", "#PBS -j oe", "#PBS -o @/log",
		`trap 'echo "$INFO" >@/heard.$PBS_ARRAYID' INT`, "touch @/ready.$PBS_ARRAYID", "while :; do sleep 0.05; done")
	job := t.match(`\d+`, t.run(`INFO='{"a": [1, 2]}' qsub engines`))
	t.until(func() bool { return t.try("ls ready.1 ready.2").status == 0 })
	t.run("qsig -s 2 $1", job)
	t.until(func() bool { return t.try("cat heard.1 heard.2").stdout == strings.Repeat("{\"a\": [1, 2]}\n", 2) })
	t.run("qdel $1", job)
	t.drain()
}

func TestToolCanuOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.equal(strings.Contains(t.run("pbsnodes --version 2>&1"), "pbs_version"), false)
	t.equal(len(regexp.MustCompile(`status = .*\bncpus=\d+`).FindAllString(t.run("pbsnodes"), -1)), len(nodes))
	t.match(`status = .*\bphysmem=\d+kb`, t.run("pbsnodes"))
	t.run("qmgr -c 'p s'")
	const submit = `qsub -j oe -d "$PWD" -l nodes=1:ppn=1,mem=1g -N canu_asm "$@"`
	t.write("stage.sh", "#!/bin/sh", "echo $(($1 + ${PBS_ARRAYID:-0}))$SGE_ROOT") // with that variable it would speak Grid Engine
	array := t.match(torqueID, t.run(submit, "-t", "1-2", "-o", "stage.out", "-F", "10", "stage.sh"))
	single := t.match(torqueID, t.run(submit, "-o", "next.out", "-F", "20", "-W", "depend=afteranyarray:"+array, "stage.sh"))
	t.drain()
	// The jobs that it depends on may be over by now.
	t.run(submit, "-o", "last.out", "-F", "30", "-W", "depend=afterany:"+single, "stage.sh")
	t.drain()
	t.equal(t.run("cat stage.out-2 next.out last.out"), "12\n20\n30")
}

// Its adapter reads all else through libtorque.so, which the case libtorque-portals covers.
func TestToolOpenOnDemandSubmitsOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("app", `echo "$1 $A"`)
	job := t.match(torqueID, t.try(`A=1 qsub -F first -h -r n -M nobody@localhost -m n -N jupyter -S /bin/bash -o "$PWD/out" -j oe -q batch -p 0 `+
		`-a 202001010000.00 -A lab -v A -V -l walltime=01:00:00 -l qos=normal <app | tr -d '\n'`).stdout)
	said := t.try(`qsub -t 1-2 -o "$PWD/next" -e "$PWD/err" -F second -W depend=afterok:$1 -W x=advres:course <app`, job)
	t.match(torqueID, strings.TrimSpace(said.stdout))
	t.match("advres.*no effect", said.stderr)
	t.run("qrls $1", job)
	t.drain()
	t.equal(t.run("cat out next-2"), "first 1\nsecond ")
}

func TestToolAiiDAOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("_aiidasubmit.sh", "#!/bin/bash", "#PBS -r n", "#PBS -m n", "#PBS -N aiida-42", "#PBS -V", "#PBS -o _scheduler-stdout.txt",
		"#PBS -e _scheduler-stderr.txt", "#PBS -q batch", "#PBS -A lab", "#PBS -p 0", "#PBS -l nodes=2:ppn=1,walltime=00:30:00,mem=500000kb", gated)
	job := t.match(torqueID, t.run("qsub _aiidasubmit.sh"))
	t.write("held.sh", "#!/bin/bash", "#PBS -h", "#PBS -r y", "#PBS -M nobody@localhost", "#PBS -m bea", "#PBS -j oe", gated)
	t.match("job_state = H", t.run("held=$(qsub held.sh) && qstat -f $held && qdel $held"))
	said := t.try("qstat -f $1 99", job)
	t.match(`^(.*Unknown Job Id.*\n)+$`, said.stderr)
	fields := map[string]string{}
	body := t.match(`(?s)^Job Id: `+regexp.QuoteMeta(job)+`\n(.*)`, said.stdout)
	for line := range strings.SplitSeq(strings.TrimRight(strings.ReplaceAll(body, "\n\t", ""), "\n"), "\n") {
		fields[t.match(`^ +(\S+) = `, line)] = t.match(` = (.*)`, line)
	}
	t.match(`^R aiida-42 \S+@\S+ batch 2 00:30:00 node\d/\d+\+node\d/\d+$`, strings.Join([]string{fields["job_state"], fields["Job_Name"],
		fields["Job_Owner"], fields["queue"], fields["Resource_List.nodect"], fields["Resource_List.walltime"], fields["exec_host"]}, " "))
	t.parseTime(time.ANSIC, fields["ctime"])
	t.run("qdel $1", job)
	t.drain()
	t.match("Exit_status=", t.run("tracejob -v $1", job))
}

func TestToolGalaxyOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("galaxy_1.sh", "#!/bin/sh", "#PBS -o @/1.o", "#PBS -e @/1.e", "#PBS -N g1_upload", gated)
	job := t.run("qsub galaxy_1.sh")
	t.match(`(?m)^<Data>.*</Data>$`, t.run("qstat -x"))
	t.equal(t.xml("qstat -x").all("Job")[0].texts("Job_Id", "job_state"), job+" R")
	t.run("qdel $1", job)
	t.drain()
	t.equal(t.match(`job_state = (\w+)`, t.run("qstat -f $1", job)), "C")
}

// The conformance case runs Dask with a request in Torque's own words. This is the one that it makes unasked.
func TestToolDasksDefaultRequestOnTorque(test *testing.T) {
	t := newTorqueTool(test)
	t.write("worker", "#!/usr/bin/env bash", "", "#PBS -N dask-worker", "#PBS -l select=1:ncpus=2:mem=954MB", "#PBS -l walltime=00:30:00", "#PBS -o @/", "#PBS -e @/", "echo $PBS_NP")
	job := t.match(`\d+`, t.run("qsub worker"))
	t.drain()
	t.equal(t.run("cat dask-worker.o$1", job), "2")
}
