package access

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// caller is a host and the user that it speaks for, who is nil when it speaks for itself.
type caller struct {
	host host
	user *pb.User
}

func (c caller) String() string { return c.user.GetName() + "@" + string(c.host) }

// rule says who may.
type rule func(caller) bool

func at(hosts ...host) rule { return func(c caller) bool { return slices.Contains(hosts, c.host) } }

func named(users ...*pb.User) rule {
	return func(c caller) bool { return slices.Contains(users, c.user) }
}

func (r rule) and(also rule) rule { return func(c caller) bool { return r(c) && also(c) } }
func (r rule) or(also rule) rule  { return func(c caller) bool { return r(c) || also(c) } }

var (
	servers    = at(head)
	nodes      = at(first, second, bystander, desk)
	members    = nodes.or(servers)
	adminHosts = at(head, desk)
	// The rest do not get through TLS.
	anybody = members.or(at(revoked, anonymous))

	anyUser    = members.and(named(users...))
	submitters = adminHosts.and(named(root)).or(members.and(named(owner, other, operator, manager)))
	theOwner   = members.and(named(owner))
	managers   = adminHosts.and(named(root, manager))
	operators  = adminHosts.and(named(operator)).or(managers)
)

// listeners is a set of the places at which a call can be made.
type listeners uint8

const (
	serverSocket listeners = 1 << iota
	serverPort
	execdSocket
	execdPort
	// The fast submit, on either socket.
	fastSubmit

	commands = serverSocket | serverPort | execdSocket
)

// row is one request, and who may make it.
type row struct {
	method, variant string
	at              listeners
	may             rule
	request         func(*fixture) proto.Message
	// then is in the error with which the call ends for those who may, where a success would disturb the fixture.
	then string
	// besides is in an error that counts as a refusal too.
	besides string
	// open keeps the stream from being closed, which would hang up on the process.
	open bool
	// logged begins the one line that the audit log gains if an operator or a manager makes the call.
	logged string
}

func just(request proto.Message) func(*fixture) proto.Message {
	return func(*fixture) proto.Message { return request }
}

var table = slices.Concat(jobRows, clusterRows, serverRows, execdRows)

var jobRows = []row{
	{method: rpc.Cluster_Submit_FullMethodName, at: commands | fastSubmit, may: submitters,
		request: func(*fixture) proto.Message { return submission(&pb.JobSpec{}, pb.Hold_HOLD_USER) }},
	{method: rpc.Cluster_Submit_FullMethodName, variant: "priority", at: commands | fastSubmit, may: operators, logged: "submit a job with priority 5",
		request: func(*fixture) proto.Message { return submission(&pb.JobSpec{Priority: 5}, pb.Hold_HOLD_USER) }},
	{method: rpc.Cluster_Submit_FullMethodName, variant: "tickets", at: commands | fastSubmit, may: operators, logged: "submit a job with 9 override tickets",
		request: func(*fixture) proto.Message { return submission(&pb.JobSpec{OverrideTickets: 9}, pb.Hold_HOLD_USER) }},
	{method: rpc.Cluster_Submit_FullMethodName, variant: "system hold", at: commands | fastSubmit, may: managers, logged: "submit a job with the system hold",
		request: func(*fixture) proto.Message { return submission(&pb.JobSpec{}, pb.Hold_HOLD_SYSTEM) }},
	{method: rpc.Cluster_Watch_FullMethodName, at: commands, may: anyUser,
		request: func(s *fixture) proto.Message { return &pb.WatchRequest{Job: s.job} }},
	{method: rpc.Cluster_Control_FullMethodName, variant: "delete", at: commands, may: theOwner.or(operators), logged: "delete jobs",
		request: func(s *fixture) proto.Message { return control(pb.ControlRequest_ACTION_DELETE, s.held()) }},
	{method: rpc.Cluster_Control_FullMethodName, variant: "start", at: commands, may: operators, logged: "start jobs",
		request: func(s *fixture) proto.Message { return control(pb.ControlRequest_ACTION_START, s.held()) }},
	{method: rpc.Cluster_Control_FullMethodName, variant: "system hold", at: commands, may: managers, logged: "hold jobs",
		request: func(s *fixture) proto.Message {
			return control(pb.ControlRequest_ACTION_HOLD, s.held(), pb.Hold_HOLD_SYSTEM)
		}},
	{method: rpc.Cluster_Alter_FullMethodName, variant: "wishes", at: commands, may: theOwner.or(operators), logged: "alter job",
		request: func(s *fixture) proto.Message {
			return &pb.AlterRequest{Job: s.held(), Spec: submission(&pb.JobSpec{Hard: on(first)}).Spec}
		}},
	{method: rpc.Cluster_Alter_FullMethodName, variant: "environment", at: commands, may: theOwner.or(managers), logged: "alter job",
		request: func(s *fixture) proto.Message {
			return &pb.AlterRequest{Job: s.held(), Spec: submission(&pb.JobSpec{}).Spec, Environment: &pb.Environment{}}
		}},
	{method: rpc.Cluster_Retry_FullMethodName, at: commands, may: theOwner.or(operators), logged: "retry job",
		request: func(s *fixture) proto.Message { return &pb.RetryRequest{Job: s.job} }},
	{method: rpc.Cluster_Status_FullMethodName, at: commands, may: anyUser, request: just(&pb.StatusRequest{})},
	{method: rpc.Cluster_Accounting_FullMethodName, at: commands, may: anyUser, request: just(&pb.AccountingRequest{Newest: 1})},
	{method: rpc.Cluster_History_FullMethodName, at: commands, may: anyUser, request: just(&pb.HistoryRequest{Limit: 1})},
	{method: rpc.Cluster_Report_FullMethodName, at: commands, may: anyUser, request: just(&pb.ReportRequest{})},
	{method: rpc.Cluster_Logs_FullMethodName, at: commands, may: theOwner.or(managers),
		request: func(s *fixture) proto.Message {
			return &pb.LogsRequest{Job: s.job, Kind: pb.Output_KIND_STANDARD_OUTPUT}
		}},
	{method: rpc.Cluster_Inspect_FullMethodName, at: commands, may: theOwner.or(managers),
		request: func(s *fixture) proto.Message { return &pb.InspectRequest{Job: s.job} }},
	{method: rpc.Cluster_Broadcast_FullMethodName, at: commands, may: theOwner,
		request: func(s *fixture) proto.Message { return &pb.BroadcastRequest{Job: s.job} }},
}

func control(action pb.ControlRequest_Action, job uint64, holds ...pb.Hold) *pb.ControlRequest {
	return &pb.ControlRequest{Action: action, Holds: holds, Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}}}
}

func adding(kind pb.Kind) func(*fixture) proto.Message {
	return func(*fixture) proto.Message {
		return &pb.ConfigureRequest{Changes: []*pb.Change{added(kind, unique())}}
	}
}

var clusterRows = []row{
	{method: rpc.Cluster_GetConfig_FullMethodName, at: commands, may: anyUser, request: just(&pb.GetConfigRequest{})},
	{method: rpc.Cluster_Configure_FullMethodName, variant: "manager", at: commands, may: managers, logged: "add manager", request: adding(pb.Kind_KIND_MANAGER)},
	{method: rpc.Cluster_Configure_FullMethodName, variant: "user set", at: commands, may: operators, logged: "add user set", request: adding(pb.Kind_KIND_USER_SET)},
	{method: rpc.Cluster_Configure_FullMethodName, variant: "usage", at: commands, may: managers, logged: "clear the usage",
		request: just(&pb.ConfigureRequest{ClearUsage: true})},
	{method: rpc.Cluster_ControlQueues_FullMethodName, at: commands, may: operators, logged: "enable queues",
		request: just(&pb.ControlQueuesRequest{Action: pb.ControlQueuesRequest_ACTION_ENABLE, Patterns: on(first).Queues})},
	{method: rpc.Cluster_Drain_FullMethodName, at: commands, may: operators, logged: "resume hosts", request: just(&pb.DrainRequest{Hosts: []string{"*"}, Resume: true})},
	// The owner is in arusers.
	{method: rpc.Cluster_Reserve_FullMethodName, at: commands, may: theOwner.or(managers), logged: "reserve slots",
		request: func(s *fixture) proto.Message { return s.reservation() }},
	{method: rpc.Cluster_CancelReservations_FullMethodName, at: commands, may: theOwner.or(operators), logged: "cancel reservations",
		request: func(s *fixture) proto.Message {
			return &pb.CancelReservationsRequest{Reservations: [][]byte{fmt.Append(nil, must(s.commands.Reserve(s.by(owner), s.reservation())).Id)}}
		}},
	{method: rpc.Cluster_Import_FullMethodName, at: commands, may: managers, logged: "import a site", request: just(&pb.ImportRequest{})},
	{method: rpc.Cluster_IssueToken_FullMethodName, at: commands, may: managers, logged: "issue a token",
		request: just(&pb.IssueTokenRequest{Lifetime: durationpb.New(timeout)})},
	{method: rpc.Cluster_Tokens_FullMethodName, at: commands, may: managers, request: just(&pb.TokensRequest{})},
	{method: rpc.Cluster_RevokeToken_FullMethodName, at: commands, may: managers, then: "there is no token", request: just(&pb.RevokeTokenRequest{Id: "0"})},
	{method: rpc.Cluster_Authority_FullMethodName, at: commands, may: managers, request: just(&pb.AuthorityRequest{})},
	// This request names a key that is not the present one, and so changes nothing.
	{method: rpc.Cluster_Rotate_FullMethodName, at: commands, may: managers, request: just(&pb.RotateRequest{})},
	{method: rpc.Cluster_Revoke_FullMethodName, at: commands, may: managers, logged: "revoke host", request: just(&pb.RevokeRequest{Host: string(revoked)})},
	{method: rpc.Cluster_Servers_FullMethodName, at: commands, may: anyUser, request: just(&pb.ServersRequest{})},
	{method: rpc.Cluster_Dismiss_FullMethodName, at: commands, may: managers, then: "the cluster's only server", request: just(&pb.DismissRequest{Host: string(head)})},
	{method: rpc.Cluster_Backup_FullMethodName, at: commands, may: managers, logged: "take a backup", request: just(&pb.BackupRequest{})},
	{method: rpc.Cluster_Audit_FullMethodName, at: commands, may: managers, request: just(&pb.AuditRequest{})},
}

var serverRows = []row{
	{method: rpc.Nodes_Join_FullMethodName, at: serverPort, may: anybody,
		request: func(s *fixture) proto.Message {
			return &pb.JoinRequest{Secret: s.joinToken.Secret, Host: unique(), CertificateRequest: certificateRequest(newKey())}
		}},
	{method: rpc.Nodes_Renew_FullMethodName, at: serverPort, may: nodes, request: just(&pb.RenewRequest{})},
	{method: rpc.Nodes_Seek_FullMethodName, at: serverPort, may: anybody, request: just(&pb.SeekRequest{})},
	{method: rpc.Nodes_Link_FullMethodName, at: serverPort, may: nodes, then: "speaks protocol 0",
		request: just(&pb.Reports{Reports: []*pb.Report{{Report: &pb.Report_Hello{Hello: &pb.Hello{}}}}})},
	{method: rpc.Nodes_Fetch_FullMethodName, at: serverPort, may: at(first, second),
		request: func(s *fixture) proto.Message { return &pb.FetchRequest{Run: s.run, Digest: digest(script)} }},
	{method: rpc.Nodes_Locate_FullMethodName, variant: "from desk", at: serverPort, may: at(desk),
		request: func(s *fixture) proto.Message { return &pb.LocateRequest{Job: s.session(desk)} }},
	{method: rpc.Nodes_Locate_FullMethodName, variant: "from head", at: serverPort, may: at(head),
		request: func(s *fixture) proto.Message { return &pb.LocateRequest{Job: s.session(head)} }},
	{method: rpc.Nodes_Route_FullMethodName, at: serverPort, may: at(first),
		request: func(s *fixture) proto.Message { return &pb.RouteRequest{Run: s.run, Host: string(second)} }},
	{method: rpc.Nodes_Permit_FullMethodName, at: serverPort, may: at(first, second, head),
		request: func(s *fixture) proto.Message { return &pb.PermitRequest{Run: s.run, Source: s.contact(first)} }},

	{method: rpc.Peers_Enlist_FullMethodName, at: serverPort, may: anybody,
		request: func(s *fixture) proto.Message {
			return enlistment(host(unique()), s.token(&pb.IssueTokenRequest{Server: true}).Secret)
		}},
	{method: rpc.Peers_CheckIn_FullMethodName, at: serverPort, may: servers, then: "speaks protocol 0", request: just(&pb.CheckInRequest{})},
	{method: rpc.Peers_Copy_FullMethodName, at: serverPort, may: servers, request: just(&pb.CopyRequest{})},
	{method: rpc.Peers_Page_FullMethodName, at: serverPort, may: servers, request: just(&pb.PageRequest{})},
	{method: rpc.Peers_Prepare_FullMethodName, at: serverPort, may: servers, then: "not in a format", request: just(&pb.PrepareRequest{})},
	{method: rpc.Peers_Tunnel_FullMethodName, at: serverPort, may: servers, then: "is alone", request: just(&pb.TunnelData{})},
}

func digest(content string) []byte {
	sum := sha256.Sum256([]byte(content))
	return sum[:]
}

func enlistment(h host, secret []byte) *pb.EnlistRequest {
	return &pb.EnlistRequest{Secret: secret, Host: string(h), Protocol: wire.Protocol, RequestId: requestID()}
}

func session(from host) func(*fixture) proto.Message {
	return func(s *fixture) proto.Message {
		return &pb.AttachRequest{Target: &pb.Target{Job: s.session(from), Task: 1}}
	}
}

func launch(s *fixture) proto.Message {
	return &pb.AttachRequest{Target: &pb.Target{Job: s.job, Task: 1, Launch: &pb.Launch{Id: 1, Host: string(second), Command: sleep()}}}
}

func attachment(s *fixture) proto.Message {
	return &pb.AttachRequest{Target: &pb.Target{Job: s.job, Task: 1, Launch: &pb.Launch{Id: 2, Host: string(second), Command: sleep(), Attached: true}}}
}

// The port is that of the host second.
var execdRows = []row{
	{method: rpc.Remote_Attach_FullMethodName, variant: "launch", at: commands, may: theOwner, open: true, request: launch},
	{method: rpc.Remote_Attach_FullMethodName, variant: "launch at the host", at: execdPort, may: theOwner.and(at(first, second).or(servers)), open: true, request: launch},
	{method: rpc.Remote_Attach_FullMethodName, variant: "attached", at: commands, may: theOwner, open: true, request: attachment},
	{method: rpc.Remote_Attach_FullMethodName, variant: "attached at the host", at: execdPort, may: theOwner.and(servers), open: true, request: attachment},
	{method: rpc.Remote_Attach_FullMethodName, variant: "session by way of the server", at: serverPort, may: at(), open: true, request: session(desk)},
	{method: rpc.Pings_Ping_FullMethodName, at: commands | execdPort, may: members.or(at(revoked)), request: just(&pb.PingRequest{})},
	{method: rpc.Pings_Ping_FullMethodName, variant: "of a third", at: serverPort | execdPort, may: at(),
		request: func(s *fixture) proto.Message { return &pb.PingRequest{Address: s.contact(first).Address} }},
	{method: rpc.Remote_Attach_FullMethodName, variant: "session from head", at: serverSocket | execdSocket | execdPort, may: theOwner.and(at(head)), open: true, request: session(head)},
	{method: rpc.Remote_Attach_FullMethodName, variant: "session from desk", at: execdSocket | execdPort, may: theOwner.and(at(desk).or(servers)), open: true, request: session(desk)},

	{method: rpc.Inspector_Examine_FullMethodName, at: execdPort, may: servers,
		request: func(s *fixture) proto.Message { return &pb.ExamineRequest{Run: s.run} }},
	{method: rpc.Inspector_Receive_FullMethodName, at: execdPort, may: servers,
		request: func(s *fixture) proto.Message { return &pb.BroadcastRequest{Run: s.run} }},

	{method: rpc.FileTransfer_Put_FullMethodName, at: serverPort | execdPort, may: at(first),
		request: func(s *fixture) proto.Message { return &pb.PutRequest{Address: &pb.Address{Run: s.run, Path: s.file}} }},
	{method: rpc.FileTransfer_Get_FullMethodName, at: serverPort | execdPort, may: at(first),
		request: func(s *fixture) proto.Message { return &pb.GetRequest{Address: &pb.Address{Run: s.run, Path: s.file}} }},
	{method: rpc.FileTransfer_Read_FullMethodName, at: serverPort | execdPort, may: servers,
		request: func(s *fixture) proto.Message { return &pb.ReadRequest{Path: s.file, Owner: owner.Name} }},

	{method: rpc.Logins_Occupies_FullMethodName, variant: "owner", at: execdSocket, may: named(owner, root), request: just(&rpc.OccupiesRequest{Uid: owner.Uid})},
	{method: rpc.Logins_Occupies_FullMethodName, variant: "other", at: execdSocket, may: named(other, root), request: just(&rpc.OccupiesRequest{Uid: other.Uid})},
	// This row comes last, since it makes the daemon reconnect.
	{method: rpc.Notifications_Notify_FullMethodName, at: execdPort, may: servers, request: just(&pb.NotifyRequest{})},
}
