"""The jobs that people and schedules launch."""
