package admin

import (
	"strings"
	"testing"

	"gridiron/client/clienttest"
)

func TestWhatQmgrPrintsRebuildsTheCluster(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qmgr, `-c "c q batch enabled=t,acl_users=a,b; s q batch resources_max.mem=2gb; s s default_queue=batch"`, "")
	printed := clienttest.Run(t, Qmgr, `-c "print queue batch"`)

	clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qmgr, `-c "`+printed+`"`, "")
	clienttest.Expect(t, Qmgr, `-c "p q batch"`, strings.TrimSuffix(printed, "\n"))
	clienttest.Expect(t, Qmgr, `-c "l q batch acl_users,resources_max"`, "Queue batch\n\tacl_users = a,b\n\tresources_max.mem = 2gb\n")
}

func TestQmgrGoesOnAfterAnErrorUnlessToldToStop(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	const unknown = "! qmgr obj=nosuch svr=default: Unknown queue\nexit 2"
	clienttest.Expect(t, Qmgr, `-a -c "s q nosuch enabled=t; c q first"`, unknown)
	clienttest.Expect(t, Qmgr, `-n -c "c q first"`, "")
	clienttest.Expect(t, Qmgr, `-c "s q nosuch enabled=t; c q first"`, unknown)
	clienttest.Expect(t, Qmgr, `-z -c "c q first"`, "exit 2")
}

func TestDirectivesWithoutANameUseTheActiveObjects(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qmgr, `-c "s n np=4"`, "! qmgr: No Active Nodes, nothing done.\nexit 2")
	clienttest.Expect(t, Qmgr, `-c "a n n2; s n properties=fast; l n properties"`, "Node n2\n\tproperties = fast\n")
	clienttest.Expect(t, Pbsnodes, "-l all :fast", "n2                   free")
}

func TestPbsnodesTakesNodesOutOfUseAndBack(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Pbsnodes, "-o -N disk n1", "")
	clienttest.Expect(t, Pbsnodes, "-A <fan> n1", "")
	clienttest.Expect(t, Pbsnodes, "-l -n", "n1                   offline                    disk, <fan>")
	clienttest.ExpectParts(t, Pbsnodes, "-x n1", "<Data><Node><name>n1</name><state>offline</state>", "<note>disk, &lt;fan&gt;</note>")
	clienttest.Expect(t, Pbsnodes, "-c -N n n1", "")
	// An empty variable in a script must not close every node.
	clienttest.ExpectParts(t, Pbsnodes, `-o ""`, "Unknown node", "exit 1")
	clienttest.Expect(t, Pbsnodes, "-l -n", "")
	clienttest.ExpectParts(t, Pbsnodes, "-Y", "invalid option", "exit 1")
}

func TestOnlyOperatorsSwitchQueues(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qstop, "nosuch all.q", "! qstop: Unknown queue nosuch\nexit 2")
	s.Caller.Operator = false
	clienttest.ExpectParts(t, Qstart, "all.q", "Unauthorized Request", "exit 2")
	clienttest.Expect(t, Qmgr, `-c "l q all.q started"`, "Queue all.q\n\tstarted = False\n")
}
