package grpcserver

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	oldreflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"gridiron/proto/rpc"
)

// Health answers gRPC's standard health checks. A daemon is serving while calls to the cluster can be answered.
type Health struct{ statuses *health.Server }

func NewHealth(serving bool) *Health {
	h := &Health{health.NewServer()}
	// Remote is always serving, since launches go from host to host without the server.
	h.statuses.SetServingStatus(rpc.Remote_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	h.Set(serving)
	return h
}

// Set changes the status of the Cluster service, and of the daemon as a whole.
func (h *Health) Set(serving bool) {
	status := healthpb.HealthCheckResponse_NOT_SERVING
	if serving {
		status = healthpb.HealthCheckResponse_SERVING
	}
	h.statuses.SetServingStatus("", status)
	h.statuses.SetServingStatus(rpc.Cluster_ServiceDesc.ServiceName, status)
}

// Register adds health and reflection to a server.
func (h *Health) Register(local reflection.GRPCServer) {
	healthpb.RegisterHealthServer(local, h.statuses)
	options := reflection.ServerOptions{Services: withCluster{local}}
	reflectionpb.RegisterServerReflectionServer(local, reflection.NewServerV1(options))
	oldreflectionpb.RegisterServerReflectionServer(local, reflection.NewServer(options))
}

// withCluster lists the Cluster service even on a node, which forwards those calls without registering the service.
type withCluster struct{ reflection.GRPCServer }

func (s withCluster) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := s.GRPCServer.GetServiceInfo()
	services[rpc.Cluster_ServiceDesc.ServiceName] = grpc.ServiceInfo{} // reflection reads only the names
	return services
}
