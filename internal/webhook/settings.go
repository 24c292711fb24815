package webhook

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/image"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/setting"
)

// Settings are the webhook's environment variables, validated.
type Settings struct {
	RunnerImage string
	Tokens      []string
	Lookups     image.Policy
	Injection   inject.Options
	LogLevel    slog.Level
	Project     string

	// Recorder is for the server to set. It may be nil.
	Recorder Recorder
}

// ReadSettings reads the settings through getenv. Its error has a line for each bad one.
func ReadSettings(getenv func(string) string) (Settings, error) {
	s := Settings{Project: getenv("GOOGLE_CLOUD_PROJECT")}
	var imageErr, lookupsErr, injectionErr error
	s.RunnerImage, imageErr = readRunnerImage(getenv)
	s.Lookups, lookupsErr = image.ReadPolicy(getenv)
	s.Injection, injectionErr = inject.ReadOptions(getenv)

	r := setting.Reader{Getenv: getenv}
	r.Report("KEYFERRY_RUNNER_IMAGE", imageErr)
	r.ReadList("KEYFERRY_TOKENS", s.setTokens)
	r.Read("KEYFERRY_LOG_LEVEL", s.setLogLevel)
	if s.Lookups.HasPrivateImages() && len(s.Tokens) == 0 {
		r.Report("KEYFERRY_PRIVATE_IMAGES",
			errors.New("replies would show these images' entrypoints to anyone; set KEYFERRY_TOKENS as well"))
	}
	return s, errors.Join(r.Err(), lookupsErr, injectionErr)
}

func (s *Settings) setTokens(tokens []string) error {
	const pathSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~=+"

	s.Tokens = tokens
	if len(tokens) == 0 {
		return errors.New("it lists no token; add one, or unset it to let anyone call the webhook")
	}
	for i, token := range s.Tokens {
		if strings.Trim(token, pathSafe) != "" || contract.IsRouteSegment(token) || token == "." || token == ".." {
			return fmt.Errorf("token %d cannot be a segment of the URL's path; make one with: openssl rand -hex 24", i+1)
		}
	}
	return nil
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
}

func (s *Settings) setLogLevel(name string) error {
	level, known := logLevels[strings.ToLower(name)]
	if !known {
		return fmt.Errorf("%q is not a level; use debug, info, warn or error", name)
	}
	s.LogLevel = level
	return nil
}
