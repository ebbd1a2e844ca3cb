//go:build !linux

package wal

import "github.com/streamsql/streamsql/internal/storage/checkpoint"

func syncData(file checkpoint.OpenFile) error { return file.Sync() }
