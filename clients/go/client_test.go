package pudica

import (
	"context"
	"crypto"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
)

func expectFailure(t *testing.T, err error, code codes.Code, reason string) {
	t.Helper()
	var failure *Error
	if !errors.As(err, &failure) || failure.Code != code || failure.Reason != reason {
		t.Fatalf("got %#v, want %v %s", err, code, reason)
	}
}

// silentEndpoint takes connections and never answers.
func silentEndpoint(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return "unix:" + path
}

func TestFailover(t *testing.T) {
	client := connectTo(t, func(config *Config) {
		failing := []string{"unix:" + t.TempDir() + "/absent", os.Getenv("PUDICA_TEST_SEALED"), silentEndpoint(t)}
		config.Endpoints = append(failing, config.Endpoints...)
		config.Timeout = 6 * time.Second
	})
	keyOf(t, client, "ec")
	if client.nodesToTry("Sign")[3] != client.nodes[2] {
		t.Error("the silent endpoint is not tried last")
	}
}

func TestEndpointsTakeTurns(t *testing.T) {
	client := connectTo(t, func(config *Config) {
		config.Endpoints = append(config.Endpoints, "unix:"+os.Getenv("PUDICA_TEST_SOCKET"))
	})
	key := keyOf(t, client, "ec")
	for range client.nodes {
		_, err := key.Sign(nil, make([]byte, 32), crypto.SHA256)
		check(t, err)
	}
	for _, each := range client.nodes {
		if each.connection.GetState() != connectivity.Ready {
			t.Errorf("%s was not used", each.endpoint)
		}
	}
}

func TestWaitsForLateDaemon(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	client := connectTo(t, func(config *Config) { config.Endpoints = []string{"unix:" + path} })
	time.AfterFunc(100*time.Millisecond, func() { os.Symlink(os.Getenv("PUDICA_TEST_SOCKET"), path) })
	keyOf(t, client, "ec")
}

func TestWaitsForQuota(t *testing.T) {
	key := keyOf(t, connectTo(t, nil), "limited")
	for i := 0; i < 3; i++ {
		_, err := key.Sign(nil, make([]byte, 32), crypto.SHA256)
		check(t, err)
	}
}

func TestFailures(t *testing.T) {
	_, err := connectTo(t, nil).Key(context.Background(), "absent")
	expectFailure(t, err, codes.NotFound, "KEY_NOT_FOUND")

	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_, err = connectTo(t, func(config *Config) { config.Endpoints = []string{silentEndpoint(t)} }).Key(ctx, "ec")
	expectFailure(t, err, codes.DeadlineExceeded, "")

	_, err = connectTo(t, func(config *Config) {
		config.ServerName, config.Timeout = "elsewhere.test", 300*time.Millisecond
	}).Key(context.Background(), "ec")
	if err == nil {
		t.Error("a server with another name was trusted")
	}
}

func TestBadSettings(t *testing.T) {
	for text, cause := range map[string]string{
		`endpont = "unix:a"`:   "unknown setting",
		`endpoint = "/a.sock"`: "is not an endpoint",
		`endpoint = "[::1]:1"`: "needs mutual TLS",
		`timeout = nan`:        "timeout",
	} {
		path := filepath.Join(t.TempDir(), "client.toml")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := LoadConfig(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
