// Package qping is Grid Engine's qping, with which monitoring asks whether a daemon is up.
package qping

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/session"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	timeLayout = "01/02/2006 15:04:05"
	// timeout is longer than this host's daemon waits for another.
	timeout = wire.LinkTimeout + 5*time.Second
)

// component is a kind of daemon. Scripts name Grid Engine's ports, which stand for Gridiron's.
type component struct {
	server bool
	port   string
	// usualPorts, the variable and the entry in /etc/services are where Grid Engine has that daemon.
	usualPorts        []string
	variable, service string
}

var components = map[string]component{
	"qmaster": {true, wire.ServerPort, []string{"6444", "536"}, "SGE_QMASTER_PORT", "sge_qmaster"},
	"execd":   {false, wire.ExecdPort, []string{"6445", "537"}, "SGE_EXECD_PORT", "sge_execd"},
}

// ports gives the ports to try, in order.
func (c component) ports(given string) []string {
	listed, _ := net.LookupPort("tcp", c.service)
	if given != c.port && (slices.Contains(c.usualPorts, given) || given == os.Getenv(c.variable) || given == strconv.Itoa(listed)) {
		return []string{c.port, given}
	}
	return []string{given}
}

// call is what a command line asks for.
type call struct {
	once, full           bool
	interval             time.Duration
	operands             []string
	host, port, name, id string
}

func (c *call) command() flags.Command {
	needless := func(string) error { return nil }
	return flags.Command{
		Name: "qping",
		Options: []flags.Option{
			{Name: "-info", Help: "print the full status once, and exit", Apply: flags.Set(&c.once, true)},
			{Name: "-f", Help: "print the full status each time", Apply: flags.Set(&c.full, true)},
			{Name: "-i", Argument: "SECONDS", Help: "the time between pings; 1 unless given", Apply: c.setInterval},
			{Name: "-noalias", Help: "as always: HOST is resolved as it is written", Apply: needless},
			{Name: "-ssl", Help: "as always: daemons speak TLS", Apply: needless},
			{Name: "-tcp", Help: "as always: daemons speak over TCP", Apply: needless},
		},
		Operands: flags.Option{Argument: "HOST PORT qmaster|execd 1", Apply: func(word string) error {
			c.operands = append(c.operands, word)
			return nil
		}},
	}
}

func Synopsis() cli.Synopsis { return new(call).command().Synopsis() }

func (c *call) setInterval(text string) error {
	seconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil || seconds == 0 {
		return errors.New("interval parameter must be larger than 0")
	}
	c.interval = time.Duration(seconds) * time.Second
	return nil
}

func parse(args []string) (*call, error) {
	c := &call{interval: time.Second}
	if err := c.command().Parse(args); err != nil {
		return nil, err
	}
	if len(c.operands) != 4 {
		return nil, errors.New("name a host, a port, a component and its id, as in: qping -info head 6444 qmaster 1")
	}
	c.host, c.port, c.name, c.id = c.operands[0], c.operands[1], c.operands[2], c.operands[3]
	if _, err := strconv.ParseUint(c.port, 10, 16); err != nil {
		return nil, errors.New("please enter a correct port number")
	}
	return c, nil
}

// Qping pings once, or until it is interrupted. It exits with 1 if any ping had no answer, whatever status the others brought.
func Qping(args []string) (status int) {
	c, err := parse(args)
	if errors.Is(err, flags.ErrHelp) {
		fmt.Print(sge.Usage(Synopsis(), "   %-16s %s\n"))
		return 0
	} else if err != nil {
		cli.Say(os.Stderr, "qping: %v", err)
		fmt.Fprintln(os.Stderr, sge.Hint(Synopsis()))
		return 1
	}
	interrupted := session.UntilSignal(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	for count := 1; ; count++ {
		if response, err := c.ping(interrupted); err == nil {
			c.print(os.Stdout, time.Now(), count, response)
		} else if interrupted.Err() == nil || count == 1 {
			cli.Say(os.Stdout, "%s: can't find connection", c.endpoint())
			cli.Say(os.Stderr, "qping: %v", err)
			status = 1
		}
		if c.once {
			return status
		}
		select {
		case <-time.After(c.interval):
		case <-interrupted.Done():
			return status
		}
	}
}

func (c *call) endpoint() string {
	return fmt.Sprintf("endpoint %s/%s/%s at port %s", c.host, c.name, c.id, c.port)
}

func (c *call) ping(ctx context.Context) (*pb.PingResponse, error) {
	kind, known := components[c.name]
	if !known || c.id != "1" {
		return nil, errors.New("the components are qmaster and execd, each with the id 1")
	}
	cluster, err := client.Dial()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	cluster.SetPatience(0)
	var failures []error
	for _, port := range kind.ports(c.port) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		response, err := cluster.Ping(ctx, &pb.PingRequest{Address: net.JoinHostPort(c.host, port), Server: kind.server})
		cancel()
		if err == nil {
			return response, nil
		} else if unreachable, is := errors.AsType[*client.UnreachableError](err); is {
			return nil, fmt.Errorf("this host's own daemon, which asks for qping, is away: %s", unreachable.Cause)
		} else if wire.RefusalOf(err) == nil {
			return nil, fmt.Errorf("this host's own daemon, which asks for qping, does not answer: %w", err)
		}
		failures = append(failures, err)
	}
	return nil, failures[0]
}

func (c *call) print(out io.Writer, now time.Time, count int, r *pb.PingResponse) {
	uptime := r.Uptime.GetSeconds()
	if !c.once && !c.full {
		_, _ = fmt.Fprintf(out, "%s %s is up for %d seconds\n", now.Format(timeLayout), c.endpoint(), uptime)
		return
	}
	verdict := map[pb.PingResponse_Severity]string{0: "OK", pb.PingResponse_SEVERITY_WARNING: "WARNING", pb.PingResponse_SEVERITY_ERROR: "ERROR"}
	_, _ = fmt.Fprintf(out, `%s:
SIRM version:             0.1
SIRM message id:          %d
start time:               %s (%d)
run time [s]:             %d
messages in read buffer:  %d
messages in write buffer: %d
no. of connected clients: %d
status:                   %d
info:                     %s | %s

`, now.Format(timeLayout), count, r.Started.AsTime().In(now.Location()).Format(timeLayout), r.Started.GetSeconds(), uptime,
		r.Unread, r.Unsent, r.Clients, r.Severity, r.State, verdict[r.Severity])
}
