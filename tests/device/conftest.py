import moderngl
import pytest
from contexts import SETTINGS

import glbackend as gb
from glbackend.device.binding import current_binding, switch


@pytest.fixture
def new_context():
    """Makes contexts, each current when it is made, and clears them all away."""
    made = []

    def create():
        made.append(moderngl.create_context(standalone=True, **SETTINGS))
        return made[-1]

    yield create
    gb.detach()
    for context in made:
        gb.detach(context)
        context.release()
    switch(current_binding(), None)


@pytest.fixture
def ctx(new_context):
    gb.attach(context := new_context())
    return context


@pytest.fixture
def both_paths(ctx, dispatch):
    return ctx
