"""A device's MQTT topics."""


def device_topic(device_id: str, name: str) -> str:
    return f"leafwatch/{device_id}/{name}"
