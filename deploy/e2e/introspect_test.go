package e2e

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

const clusterService = "gridiron.v1.Cluster"

func TestLocalSocketsAnswerHealthAndReflection(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := newCluster()
	defer func() { check(c.stop(t.Log)) }()
	check(err)

	var health healthpb.HealthClient
	for _, socket := range []string{"server/server.sock", "node1/execd.sock"} {
		conn, err := grpc.NewClient("unix://"+filepath.Join(c.dir, socket), grpc.WithTransportCredentials(insecure.NewCredentials()))
		check(err)
		defer conn.Close()
		mirror, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
		check(err)
		ask := func(request *reflectionpb.ServerReflectionRequest) *reflectionpb.ServerReflectionResponse {
			check(mirror.Send(request))
			response, err := mirror.Recv()
			check(err)
			return response
		}
		services := ask(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}).GetListServicesResponse()
		if !slices.ContainsFunc(services.GetService(), func(s *reflectionpb.ServiceResponse) bool { return s.Name == clusterService }) {
			t.Errorf("%s lists only %v", socket, services)
		}
		files := ask(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: clusterService},
		}).GetFileDescriptorResponse()
		file := new(descriptorpb.FileDescriptorProto)
		check(proto.Unmarshal(files.GetFileDescriptorProto()[0], file))
		if method := file.Service[0].Method[0].GetName(); method != "Submit" {
			t.Errorf("%s describes %s first", socket, method)
		}
		health = healthpb.NewHealthClient(conn)
		awaitHealth(ctx, t, health, "", healthpb.HealthCheckResponse_SERVING)
	}

	c.crash("server")
	awaitHealth(ctx, t, health, "", healthpb.HealthCheckResponse_NOT_SERVING)
	awaitHealth(ctx, t, health, clusterService, healthpb.HealthCheckResponse_NOT_SERVING)
	awaitHealth(ctx, t, health, "gridiron.v1.Remote", healthpb.HealthCheckResponse_SERVING)
	check(c.start("server"))
	awaitHealth(ctx, t, health, clusterService, healthpb.HealthCheckResponse_SERVING)
}

func awaitHealth(ctx context.Context, t *testing.T, health healthpb.HealthClient, service string, want healthpb.HealthCheckResponse_ServingStatus) {
	t.Helper()
	changes, err := health.Watch(ctx, &healthpb.HealthCheckRequest{Service: service})
	for err == nil {
		var now *healthpb.HealthCheckResponse
		now, err = changes.Recv()
		if now.GetStatus() == want {
			return
		}
	}
	t.Fatalf("%q never became %s: %v", service, want, err)
}
