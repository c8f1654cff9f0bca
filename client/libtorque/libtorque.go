// Package libtorque is Torque's C library: the two agents that do its work, in c/ the library that programs load, and in include/ its headers.
// Package agent says how the two sides talk.
//
// The batch calls have no logic of their own. Each is the body of the command that does the same, such as qdel for pbs_deljob.
package libtorque

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"gridiron/client"
	"gridiron/client/agent"
	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// AgentName is the name under which the library starts the agent of a connection.
const AgentName = "gridiron-libtorque"

// Agent is the command of that name.
func Agent(args []string) int {
	begin := func(alive context.Context) *connection { return &connection{alive: alive} }
	explain := func(_ *connection, err error) (int, string) { return int(errnoOf(err)), pbs.Explain(err).Error() }
	return agent.Agent[*connection]{Name: AgentName, Begin: begin, Calls: batchCalls(), Explain: explain}.Main(args)
}

// batchCalls have their arguments in the order of c/requests.c. After the first two calls, those begin with extend.
func batchCalls() map[string]agent.Call[*connection] {
	return map[string]agent.Call[*connection]{
		"default":    {Run: (*connection).defaultServer},
		"connect":    {Arguments: 1, Run: (*connection).connect},
		"submit":     {Arguments: 4, Run: (*connection).submit},
		"alterjob":   {Arguments: 2, Run: (*connection).alterJob},
		"movejob":    {Arguments: 3, Run: (*connection).moveJob},
		"deljob":     {Arguments: 2, Run: (*connection).deleteJob},
		"holdjob":    {Arguments: 3, Run: (*connection).holdJob},
		"rlsjob":     {Arguments: 3, Run: (*connection).releaseJob},
		"sigjob":     {Arguments: 3, Run: (*connection).signalJob},
		"rerunjob":   {Arguments: 2, Run: (*connection).rerunJob},
		"runjob":     {Arguments: 3, Run: (*connection).runJob},
		"locjob":     {Arguments: 2, Run: (*connection).locateJob},
		"statjob":    {Arguments: 2, Run: (*connection).statJobs},
		"selstat":    {Arguments: 1, Run: (*connection).statSelected},
		"selectjob":  {Arguments: 1, Run: (*connection).selectJobs},
		"statnode":   {Arguments: 2, Run: statObjects(pb.Kind_KIND_NODE)},
		"statque":    {Arguments: 2, Run: statObjects(pb.Kind_KIND_ADMISSION)},
		"statserver": {Arguments: 2, Run: statObjects(pb.Kind_KIND_SERVER)},
		"manager":    {Arguments: 4, Run: (*connection).manage},
	}
}

// connection is all that lies between pbs_connect and pbs_disconnect.
type connection struct {
	// alive ends with the connection.
	alive   context.Context
	cluster *client.Client
}

// defaultServer must give a name during an outage too, since Torque reads it from a file, and Galaxy does not start without one.
func (c *connection) defaultServer([]string) ([]string, error) {
	if name := os.Getenv("PBS_DEFAULT"); name != "" {
		return []string{name}, nil
	}
	cluster, err := client.Dial()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	cluster.SetPatience(time.Second)
	status, err := cluster.Status(c.alive, &pb.StatusRequest{})
	if reach.IsOutage(err) {
		return []string{"localhost"}, nil
	}
	return []string{status.GetHead()}, err
}

// connect gives the server's name.
func (c *connection) connect(args []string) (_ []string, err error) {
	c.cluster, err = agent.Dial()
	if err != nil {
		return nil, err
	}
	status, err := c.cluster.Status(c.alive, &pb.StatusRequest{})
	if err != nil {
		return nil, err
	}
	name := cmp.Or(args[0], os.Getenv("PBS_DEFAULT"))
	if host, _, _ := strings.Cut(name, ":"); !pbs.IsServer(host, status.Head) {
		return nil, badHost.With("this cluster's server is " + status.Head + ", and not " + name)
	}
	return []string{status.Head}, nil
}

func (c *connection) do(body func(*torque.Call) error) error {
	return torque.Do(c.alive, c.cluster, body)
}

func warn(warnings ...string) {
	for _, warning := range warnings {
		cli.Say(os.Stderr, "libtorque: warning: %s", warning)
	}
}
