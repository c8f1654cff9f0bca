package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

const xmlTime = "2006-01-02T15:04:05"

func TestToolNextflow(test *testing.T) {
	t := newTool(test, "sge")
	states := func() (states []string) {
		for i, row := range strings.Split(t.run("qstat -q all.q 2>&1"), "\n") {
			if fields := strings.Fields(row); i >= 2 && len(fields) >= 6 {
				states = append(states, fields[0]+"="+fields[4])
			}
		}
		return states
	}
	t.write(".command.run", "#!/bin/bash", "#$ -N nf-ALIGN_(sample_1)"+strings.Repeat("x", 230), `#$ -o "@/a log"`, "#$ -j y", "#$ -terse", "#$ -notify",
		"#$ -q all.q", "#$ -pe smp 2", "#$ -l h_rt=01:00:00", "#$ -l h_rss=100M,mem_free=100M", gated, "echo $NSLOTS; echo $? >@/.exitcode")
	t.equal(t.run("qsub -terse .command.run"), "1")
	t.equal(t.run(`sed '1a #$ -t 1-3' .command.run | qsub -`), "2.1-3:1")
	t.equal(t.run("qsub -h .command.run"), "3")
	t.until(func() bool { return strings.Join(states(), " ") == "1=r 2=r 2=r 2=qw 3=hqw" })
	t.run("qdel 2.3 2.2 2.1 3")
	t.finish()
	t.match(`(?m)^2$`, t.run("cat 'a log'"))
	t.equal(t.run("cat .exitcode"), "0")

	// Without penv it asks for slots, which Grid Engine refuses too.
	t.match("parallel environments", t.try("qsub -l slots=2 .command.run").stderr)
	// An empty list with status 0 would make it give up on every task.
	t.crash("server")
	t.equal(t.try("GRIDIRON_PATIENCE=0s qstat").status, 1)
}

func TestToolCromwell(test *testing.T) {
	t := newTool(test, "sge")
	t.defineProject()
	t.write("script", gated, "echo 0 >rc")
	submit := `qsub -terse -V -b y -N cromwell_1a2b_hello -wd "$PWD" -o "$PWD/out" -e "$PWD/err" -pe smp 2 -l mem_free=0.1g -q all.q -P lab /usr/bin/env bash "$PWD/script"`
	kept, cancelled := t.match(`(\d+)`, t.run(submit)), t.match(`(\d+)`, t.run(submit))
	t.run("qstat -j $1 && qdel $2", kept, cancelled)
	t.finish()
	t.equal(t.try("qstat -j $1", kept).status, 1)
	t.equal(t.run("cat rc"), "0")
}

func TestToolMartian(test *testing.T) {
	t := newTool(test, "sge")
	const configured = `: "${SGE_ROOT:?} ${SGE_CELL:?} ${SGE_CLUSTER_NAME:?}"`
	t.run(configured)
	t.run("qsub -sync y -b y $1", configured)
	t.write("stage", "#!/usr/bin/env bash", "#$ -N ID.sample.SC_RNA_COUNTER.fork0.chnk0.main", "#$ -V", "#$ -pe smp 2", "#$ -cwd", "#$ -l mem_free=1G",
		"#$ -o @/_stdout", "#$ -e @/_stderr", `#$ -A "lab"`, `#$ -S "/usr/bin/env bash"`, gated, "echo done")
	t.equal(t.run("qsub -terse <stage 2>&1"), "2")
	root := t.xml("qstat -s a -xml")
	t.equal(root.childTags(), "queue_info job_info")
	t.match(`^2 [^E]+$`, root.all("job_list")[0].texts("JB_job_number", "state"))
	t.finish()
	t.equal(t.run("cat _stdout"), "done")
	t.equal(t.xml("qstat -s a -xml").childTags(), "queue_info job_info")
	// Not even a job that can never run may draw a word.
	t.equal(t.run("qsub -terse -l mem_free=99999G <stage 2>&1"), "3")
}

func TestToolKaldi(test *testing.T) {
	t := newTool(test, "sge")
	const submit = `qsub -v PATH -cwd -S /bin/bash -j y -l 'arch=*64*' -o q.log -l mem_free=100M,ram_free=100M -pe smp 1 "$@" >>q.log 2>&1`
	t.write("train.sh", "#!/bin/bash", "echo task $SGE_TASK_ID")
	t.run(submit, "-tc", "2", "-sync", "y", "-t", "1:3", "train.sh")
	log := t.run("cat q.log")
	t.equal(len(regexp.MustCompile(`Your job\S* (\d+)[. ].+ has been submitted`).FindAllString(log, -1)), 1)
	t.equal(len(regexp.MustCompile(`(?m)^task [123]$`).FindAllString(log, -1)), 3)
	t.write("killed.sh", "exit 100")
	t.equal(t.try(submit, "-sync", "y", "killed.sh").status, 1)
	t.match(`\n +2 .* Eqw `, t.run("qstat"))
	t.write("failed.sh", "exit 1")
	t.equal(t.try(submit, "-sync", "y", "failed.sh").status, 1)

	outage := regexp.MustCompile("qmaster|gdi request")
	gone := t.try("qstat -j 1 2>&1")
	t.equal(gone.status == 1 && !outage.MatchString(gone.stdout), true)
	t.crash("server")
	t.match(outage.String(), t.try("GRIDIRON_PATIENCE=0s qstat -j 2 2>&1").stdout)
	t.match(outage.String(), t.try("GRIDIRON_PATIENCE=0s qsub train.sh 2>&1").stdout)
}

func TestToolsResourcesMeanTheSitesOwnOrElseFreeMemory(test *testing.T) {
	t := newTool(test, "sge")
	asked := func(resources string) string {
		return t.match(`resource_list: +(\S+)`, t.run("qstat -j $(qsub -terse -h -l $1 -b y true)", resources))
	}
	t.equal(asked("ram_free=2G,mf=1G"), "mem_free=2G")
	t.equal(asked("mem_free=3G,tmem=1G"), "mem_free=3G")
	t.match("mem_free.*lots", t.try("qsub -l mem_free=1G,ram_free=lots -b y true").stderr)
	t.run("qconf -Mc <(qconf -sc; echo 'ram_free rf MEMORY <= YES YES 0 0') 2>&1")
	t.equal(asked("ram_free=2G"), "ram_free=2G")
}

func TestToolFSL(test *testing.T) {
	t := newTool(test, "sge")
	t.run("which qconf && qconf -sq all.q && qconf -sp smp")
	t.equal(t.try("qconf -sq verylong.q").status, 1)
	t.equal(t.try("qconf -sp openmp").status, 1)
	t.equal(t.run(`qstat -g c -pe smp | awk 'NR > 2 { print $1 }'`), "all.q")
	t.equal(t.xml("qstat -g c -pe smp -xml").texts("name"), "all.q")
	arch := t.match(`^lx-\w+$`, t.run(`qhost | awk 'NR >= 4 { print $2 }' | sort -u`))
	const common = `qsub -V -cwd -r y -q all.q -M nobody@localhost -N bet -m a -o "$PWD" -e "$PWD" `
	const number = ` | awk '{ print $3 }' | cut -d. -f1`
	t.equal(t.run(common+`-shell n -b y -pe smp 2 -w e -l arch=$1 echo 'a  $b'`+number, arch), "1")
	t.write("tasks", "#!/bin/sh", "#$ -S /bin/sh", "echo $SGE_TASK_ID")
	t.equal(t.run(common+"-hold_jid 1 -t 1-2 <tasks"+number), "2")
	t.equal(t.run(common+"-hold_jid_ad 2 -t 1-2 -tc 1 -p -10 -binding linear:1 -l 'hostname=node1|node2' <tasks"+number), "3")
	t.drain()
	t.equal(t.run("cat bet.o1 bet.o2.2 bet.o3.1"), "a  $b\n2\n1")
}

func TestToolOpenOnDemand(test *testing.T) {
	t := newTool(test, "sge")
	t.defineProject()
	t.write("app", "#!/bin/bash", gated, `echo "$A $B"`)
	const submit = `qsub -h -r yes -v A=1 -v 'B=x y' -V -wd "$PWD" -M nobody@localhost -m bea -N jupyter -e "$PWD/err" -o "$PWD/out" ` +
		`-q all.q -p 0 -a 202001010000.00 -l h_rt=01:00:00 -P lab "$@" <app`
	const announcement = `Your job(?:-array)? ([0-9]+)`
	job, array := t.match(announcement, t.run(submit, "-pe", "smp", "2")), t.match(announcement, t.run(submit, "-t", "1-9:2"))
	user := t.run("id -un")

	listed := t.xml(`qstat -r -xml -u '*'`).all("job_list")
	t.equal(listed[0].texts("JB_job_number", "JB_name", "JB_owner", "JB_project", "state", "slots", "hard_req_queue"), "1 jupyter "+user+" lab hqw 2 all.q")
	t.equal(slices.ContainsFunc(listed[0].all("hard_request"), func(e element) bool { return e.Name == "h_rt" && e.Text == "3600" }), true)
	t.parseTime(xmlTime, listed[0].texts("JB_submission_time"))
	t.equal(listed[1].texts("tasks"), "1-9:2")
	t.equal(t.xml("qstat -r -xml -j $1", array).all("task_id_range")[0].texts("RN_min", "RN_max", "RN_step"), "1 9 2")
	one := t.xml("qstat -r -xml -j $1", job).all("djob_info")[0]
	t.equal(one.texts("JB_job_number", "JB_job_name", "JB_owner", "JB_project", "CE_name", "CE_stringval", "QR_name", "JB_ja_tasks"),
		"1 jupyter "+user+" lab h_rt 3600 all.q (none)")
	t.equal(one.all("JB_pe_range")[0].texts("RN_min", "RN_max"), "2 2")
	t.match(`^\d{10,13} /\S+/(out|err)$`, one.texts("JB_submission_time", "PN_path"))

	t.run("qrls $1 && qhold $2 && qdel $2", job, array)
	t.parseTime(xmlTime, t.xml("qstat -r -xml -u $1", user).texts("JAT_start_time"))
	t.match(`^1 \d{10,13}$`, t.xml("qstat -r -xml -j $1", job).all("JB_ja_tasks")[0].texts("JAT_task_number", "JAT_start_time"))
	t.finish()
	gone := t.xml("qstat -r -xml -j $1", job)
	t.equal(gone.XMLName.Local+" "+gone.texts("ST_name"), "unknown_jobs "+job)
	t.equal(t.run("cat out"), "1 x y")

	reservation := t.match(`reservation (\d+)`, t.run("qrsub -d 2:00:00"))
	first := t.match(announcement, t.run(submit, "-t", "1-2", "-ar", reservation))
	t.run("qsub -cwd -t 1-2 -hold_jid_ad $1 -N second <app && qrls $1", first)
	t.drain()
	t.equal(t.run("cat second.o*.[12] | wc -l"), "2")
}

func TestToolAiiDA(test *testing.T) {
	t := newTool(test, "sge")
	const list = `qstat -ext -urg -xml -u '*'`
	t.match(`^<\?xml[^>]*>\s*<job_info`, t.run(list))
	t.equal(t.xml(list).childTags(), "queue_info job_info")
	t.write("_aiidasubmit.sh", "#!/bin/bash", "#$ -cwd", "#$ -S /bin/bash", "#$ -r no", "#$ -m n", "#$ -N aiida-42", "#$ -V", "#$ -o _scheduler-stdout.txt",
		"#$ -e _scheduler-stderr.txt", "#$ -q all.q", "#$ -p 0", "#$ -pe mpi 3", "#$ -l h_rt=00:30:00", gated)
	t.defineProject()
	t.write("other.sh", "#!/bin/bash", "#$ -h", "#$ -wd @/", "#$ -r yes", "#$ -M nobody@localhost", "#$ -m bea", "#$ -j y", "#$ -P lab", gated)
	t.equal(t.run("qsub -terse _aiidasubmit.sh; qsub -terse other.sh"), "1\n2")
	jobs := t.xml(list).all("job_list")
	t.match(`^1 r \S+ aiida-42 all\.q@node\d 3$`, jobs[0].texts("JB_job_number", "state", "JB_owner", "JB_name", "queue_name", "slots"))
	t.parseTime(xmlTime, t.match(`^[^.]+$`, jobs[0].texts("JAT_start_time")))
	t.parseTime(xmlTime, t.match(`^[^.]+$`, jobs[1].texts("JB_submission_time")))
	t.run("qdel 2")
	t.finish()
	t.match(`exit_status +0`, t.run("qacct -j 1"))
}

func TestToolSnakemakePlugin(test *testing.T) {
	t := newTool(test, "sge")
	t.write("rule.sh", gated, "exit $((SGE_TASK_ID - 1))")
	said := t.try(`qsub -S /bin/bash -N rule -o "$PWD" -j y -wd "$PWD" -t 1-2 -v A=1 -q all.q -pe smp 1 -p 0 -r n -R y -m n ` +
		`-l h_rt=0:10:00 -l h_vmem=500M -l tmem=500M -l tscratch=1G rule.sh`)
	job := t.match(`Your job(?:-array)?\s+(\d+)[.\s]`, said.stdout)
	t.equal(said.stderr, "warning: the resource tscratch has no effect until the cluster defines it\n")
	t.match(`(?s)<JB_job_number>`+job+`<.*?<state>r<`, t.run(`qstat -xml -u '*'`))
	t.finish()
	var results []string
	for _, block := range regexp.MustCompile(`={10,}`).Split(t.run("qacct -j $1", job), -1)[1:] {
		results = append(results, t.match(`taskid\s+(\d+)`, block)+t.match(`failed\s+(\d+)`, block)+t.match(`exit_status\s+(\d+)`, block))
	}
	slices.Sort(results)
	t.equal(strings.Join(results, " "), "100 201")
	// Live jobs go, though others in the list are unknown.
	t.try("qdel $1 $(qsub -terse -h rule.sh)", job)
	t.equal(t.run("qstat"), "")
}

func TestToolGalaxy(test *testing.T) {
	t := newTool(test, "sge")
	t.match("job id 1 not found", t.try("qsub -h -b y true; qacct -j 1").stderr)
	t.run("qrls 1")
	t.drain()
	record := t.run("qacct -j 1")
	for _, key := range []string{"failed", "exit_status", "maxvmem", "slots"} {
		t.match(`(?m)^`+key+` +\d`, record)
	}
}
