"""Errors whose message is one sentence that a user can act on."""


class LeafwatchError(Exception):
    """The root of every error that Leafwatch expects."""


class PhotoError(LeafwatchError):
    """A photo cannot be read."""


class ModelError(LeafwatchError):
    """A model file cannot be used or written."""


class ConfigError(LeafwatchError):
    """A setting is missing or wrong."""


class DataError(LeafwatchError):
    """A data set cannot be used."""


class CameraError(LeafwatchError):
    """A camera gave no frame."""


class OutboxError(LeafwatchError):
    """The outbox cannot be opened or written."""
