"""What the routes that write take, and what they give. The verbs judge the content; here is only its shape."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Text = Annotated[str, Field(max_length=10_000)]
Time = Annotated[str, Field(description="A time with its zone, such as 2026-03-01T09:00:00Z.")]
Names = list[Text] | Text | None
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Entry(BaseModel, extra="forbid"):
    by: Text | None = Field(None, description="Who does this. Where users sign in, it is the user, whatever is sent.")
    reason: Text = Field(description="Why; goes on record.")
    dry_run: bool = Field(False, description="Say what would change, and write nothing.")
    glimpse: bool = Field(False, description="Of a dry run: if it reaches far, answer quickly with its first days.")
    unmask: bool = Field(False, description="Show what is labelled pii in `changes`. It takes the right to.")


class Review(Entry):
    sid: Text
    channels: Names = Field(None, description="All if left out.")
    start: Time
    end: Time
    verdict: Literal["accept", "reject", "clear"]


class Shaping(Entry):
    sid: Text
    channel: Text
    add_channel: bool = Field(False, description="If no channel corrects this one, add one to the settings.")


class Correction(Shaping):
    start: Time
    end: Time
    offset: Number | None = None
    drift: Number | list[Number] | None = Field(None, description="What is added at `end`, or at both ends.")


class Visit(Shaping):
    at: Time
    reference: Number = Field(description="What was true.")
    found: Number | None = Field(None, description="What the sensor read; default: its last reading up to `at`.")
    reset: bool = Field(False, description="The sensor was cleaned or recalibrated, so its error starts from zero.")
    until: Time | None = Field(None, description="Readings up to this time are rejected.")


class Range(Entry):
    sid: Text | None = None
    all: bool = Field(False, description="All devices, in place of `sid`.")
    channels: Names = Field(None, description="All if left out.")
    start: Time
    end: Time


class Approval(Range):
    allow_pending: bool = Field(False, description="Although late data waits for a decision.")
    allow_flagged: bool = Field(False, description="Although flagged stretches wait for a review.")


class Decision(Entry):
    verdict: Literal["accept", "reject"]
    amendment_ids: Names = None
    delivery: Text | None = Field(None, description="All that is held of this delivery.")
    all: bool = Field(False, description="All that is pending.")
    skip_approved: bool = Field(False, description="Leave out what was held for an approval.")


class Acknowledgement(Entry):
    findings: list[Text] | Text = Field(description="Their ids, or a kind or a sid for all that it has now.")
    until: Time | None = None


class DeviceEvent(Entry):
    """Only the action `set` takes facts."""

    sid: Text
    at: Time
    action: Literal["set", "retire", "suspend", "resume"] = "set"
    channel: Text | None = Field(None, description="The channel whose probe is meant; default: the whole device.")
    serial: Text | None = None
    firmware: Text | None = None
    position: list[Number] | None = Field(None, description="Latitude and longitude.")
    height: Number | None = None
    calibration: dict[Text, list[Number]] | None = Field(None, description="By channel, C0, C1, ... of C0 + C1*x + ...")
    calibration_expires: Time | None = None
    transfer: dict[Text, Text] | None = Field(None, description="By channel, HZ:GAIN,...")
    clock_offset: Text | None = None
    cadence: Text | None = None
    ref_cond: dict[Text, Text | Number] | None = None
    name: Text | None = None
    attributes: dict[Text, Text | Number] | None = None


class Readmission(Entry):
    path: Text | None = Field(None, description="Only the files that match this glob.")


class Retraction(Readmission):
    """The deliveries that match all that is given."""

    delivery_ids: Names = None
    sid: Text | None = None
    start: Time | None = None
    end: Time | None = None


class Rereading(Retraction):
    timezone: Text | None = Field(None, description="Overrides even a zone that the file states.")


class Outcome(BaseModel):
    ids: list[str] = Field(description="Of what was recorded, or would be. A review has none.")
    commit: int = Field(description="The commit that the dataset was left at.")
    notes: list[str] = Field(description="What the author should know.")
    changes: list[dict[str, Any]] = Field(
        description="Of a dry run: each table's first numbers that would move, as `diff` gives them, with `table`."
    )
    n_changes: int | None = Field(description="Of a dry run: how many there are in all.")
    n_periods: dict[str, int] = Field(description="Of a dry run: by table, in how many of its rows they lie.")
    is_partial: bool = Field(description="Of a glimpse: whether later days were left out, of the counts too.")
