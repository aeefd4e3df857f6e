"""What one look at a pull request works with."""

from dataclasses import dataclass
from functools import cached_property

from loopd.config.folder import Config
from loopd.config.pull_request import PullRequestOptions
from loopd.engine.state import pulls
from loopd.engine.state.jobs import Claim
from loopd.errors import Refused
from loopd.forges.forge import Forge
from loopd.forges.values import Feedback, PullRequest
from loopd.git.remote import Remote
from loopd.store.pull_tables import Pull
from loopd.store.tables import Run


@dataclass
class Look:
    claim: Claim
    config: Config
    host: Forge
    remote: Remote
    pull: Pull
    run: Run
    """The one that pushed to it last."""
    last_run: Run
    """Its finding's: the same, or a later one that has not pushed."""
    number: int
    seen: PullRequest | None
    """None if it was deleted."""
    is_held: bool
    """Its loop is, so nothing is written to the forge."""
    is_in_loopds_hands: bool = False

    @cached_property
    def feedback(self) -> Feedback:
        return self.host.feedback(self.number)

    @property
    def options(self) -> PullRequestOptions:
        """Today's."""
        return self.config.loop(self.pull.loop).pull_request

    def tell_of(self, refusal: Refused) -> None:
        """For what the look can go on without."""
        with self.claim.transaction() as session:
            pulls.tell_of_trouble(session, self.config, self.pull.loop, f"{self.pull.url}: {refusal}")
