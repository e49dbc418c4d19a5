// Package pudica gives keys in a Pudica daemon the interfaces crypto.Signer and crypto.Decrypter.
package pudica

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// Error is a failed call.
type Error struct {
	Code codes.Code
	// Reason is a stable code such as KEY_DISABLED. It is empty if no daemon answered.
	Reason  string
	Message string
	// RetryAfter is zero unless waiting is known to help.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return "pudica: " + e.Message }

// A daemon that stops cancels the calls that it holds.
func (e *Error) blamesEndpoint() bool {
	return e.Code == codes.Unavailable || e.Code == codes.Canceled || e.Code == codes.DeadlineExceeded
}

// Client reaches one daemon, or several that share their keys. Goroutines may share it.
type Client struct {
	config      Config
	connections []*grpc.ClientConn
	preferred   atomic.Int32
	closed      atomic.Bool
}

// NewClient checks the settings. It connects when the first call needs it to.
func NewClient(config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.Timeout <= 0 {
		config.Timeout = defaultTimeout
	}
	client := &Client{config: config}
	for _, endpoint := range config.Endpoints {
		connection, err := connect(endpoint, config)
		if err != nil {
			client.Close()
			return nil, fmt.Errorf("pudica: %w", err)
		}
		client.connections = append(client.connections, connection)
	}
	return client, nil
}

// Close ends the client's connections, and with them the use of its keys.
func (c *Client) Close() error {
	c.closed.Store(true)
	for _, connection := range c.connections {
		connection.Close()
	}
	return nil
}

func connect(endpoint string, config Config) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if !isUnix(endpoint) {
		settings, err := loadTLS(config)
		if err != nil {
			return nil, err
		}
		security, endpoint = credentials.NewTLS(settings), "passthrough:///"+endpoint
	}
	return grpc.NewClient(endpoint,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{})),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, MaxDelay: longestPause},
			MinConnectTimeout: config.Timeout,
		}))
}

func loadTLS(config Config) (*tls.Config, error) {
	authorities, err := os.ReadFile(config.CA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(authorities), "\ufeff"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", config.CA)
	}
	if config.Key == "" {
		config.Key = config.Cert
	}
	first, err := tls.LoadX509KeyPair(config.Cert, config.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s and %s: %w", config.Cert, config.Key, err)
	}
	return &tls.Config{
		RootCAs:    roots,
		ServerName: config.ServerName,
		MinVersion: tls.VersionTLS12,
		// Each new connection uses the renewed certificate, if the files can still be read.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if renewed, err := tls.LoadX509KeyPair(config.Cert, config.Key); err == nil {
				return &renewed, nil
			}
			return &first, nil
		},
	}, nil
}

func (c *Client) attempt(ctx context.Context, index int, method string, request message) (message, *Error) {
	// A silent endpoint must leave time for the others.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(c.connections)))
	defer cancel()

	var answer message
	var trailer metadata.MD
	err := c.connections[index].Invoke(ctx, "/pudica.v1.Pudica/"+method, &request, &answer, grpc.Trailer(&trailer))
	if err == nil {
		return answer, nil
	}
	wait, _ := strconv.Atoi(strings.Join(trailer.Get("pudica-retry-after-ms"), ""))
	failure := &Error{
		Code:       status.Code(err),
		Reason:     strings.Join(trailer.Get("pudica-reason"), ""),
		Message:    status.Convert(err).Message(),
		RetryAfter: time.Duration(wait) * time.Millisecond,
	}
	if failure.blamesEndpoint() {
		failure.Message = c.config.Endpoints[index] + ": " + failure.Message
	}
	return nil, failure
}

// call repeats the request, from one endpoint to the next, until its answer is final.
// Every request that this package makes is safe to repeat.
func (c *Client) call(ctx context.Context, method string, request message) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()

	first := int(c.preferred.Load())
	for index, pause := first, firstPause; ; {
		answer, failure := c.attempt(ctx, index, method, request)
		if failure == nil {
			c.preferred.Store(int32(index))
			return answer, nil
		}
		wait := failure.RetryAfter
		if failure.blamesEndpoint() && !c.closed.Load() {
			if index, wait = (index+1)%len(c.connections), 0; index == first {
				if wait, pause = pause, 2*pause; pause > longestPause {
					pause = longestPause
				}
			}
		} else if wait == 0 {
			return nil, failure
		}
		if ctx.Err() != nil || time.Until(deadline) <= wait+firstPause {
			return nil, failure
		}
		select {
		case <-ctx.Done():
			return nil, failure
		case <-time.After(wait):
		}
	}
}
