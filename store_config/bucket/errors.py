"""The two ways in which the saver refuses to go on."""


class BucketError(Exception):
    """The bucket, or an object in it, cannot be trusted."""


class ConflictError(Exception):
    """Another writer moved the thread first. Its turn is kept; send this one again."""
