"""The onboarding layer."""
