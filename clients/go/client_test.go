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
	"google.golang.org/grpc/status"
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
		if each.channel.current.GetState() != connectivity.Ready {
			t.Errorf("%s was not used", each.channel.endpoint)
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

func TestErrorsWrapTheirCauses(t *testing.T) {
	absent := func(config *Config) { config.Endpoints = []string{"unix:" + t.TempDir() + "/absent"} }
	silent := func(config *Config) { config.Endpoints = []string{silentEndpoint(t)} }
	for name, test := range map[string]struct {
		change func(*Config)
		ending error
		code   codes.Code
	}{
		"refused":              {nil, nil, codes.NotFound},
		"cancelled in a call":  {silent, context.Canceled, codes.Canceled},
		"cancelled in a pause": {absent, context.Canceled, codes.Unavailable},
		"silent":               {silent, context.DeadlineExceeded, codes.DeadlineExceeded},
		"absent":               {absent, context.DeadlineExceeded, codes.Unavailable},
	} {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if test.ending == context.Canceled {
			time.AfterFunc(200*time.Millisecond, cancel)
		} else if test.ending == context.DeadlineExceeded {
			ctx, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
		}
		_, err := connectTo(t, test.change).Key(ctx, "absent")
		for _, ending := range []error{context.Canceled, context.DeadlineExceeded} {
			if errors.Is(err, ending) != (ending == test.ending) {
				t.Errorf("%s: wrong about %v in %#v", name, ending, err)
			}
		}
		// A loaded machine may begin one more attempt just as the context ends.
		if code := status.Code(err); code != test.code && code != status.FromContextError(ctx.Err()).Code() {
			t.Errorf("%s: got the code %v", name, code)
		}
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
