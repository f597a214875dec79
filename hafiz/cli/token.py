"""`hafiz token`."""

from datetime import timedelta
from typing import Annotated

import typer

from hafiz.cli.common import AsJson, print_json
from hafiz.client import Failure

app = typer.Typer()


@app.command()
def token(
    user: Annotated[str, typer.Argument(help="Whose token it is.")],
    admin: Annotated[bool, typer.Option("--admin", help="Add the admin scope.")] = False,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Let a chat application speak for any user, on /v1.")
    ] = False,
    hours: Annotated[int, typer.Option(min=1, max=24 * 3660, help="How long it lasts.")] = 24,
    as_json: AsJson = False,
    roles: Annotated[
        list[str] | None, typer.Option("--role", help="Add a role. Repeat it for several.")
    ] = None,
    tenant: Annotated[
        str | None, typer.Option(help="The user's organisation. Needs HAFIZ_AUTH_TENANT_CLAIM.")
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="Let them list, export and erase every tenant.")
    ] = False,
) -> None:
    """Print a bearer token signed with HAFIZ_AUTH_SECRET."""
    from store_config.auth.tokens import mint

    if not user.strip():
        raise Failure("The user is empty.")
    try:
        signed = mint(
            user,
            timedelta(hours=hours),
            admin=admin,
            gateway=gateway,
            operator=operator,
            roles=roles or (),
            tenant=tenant,
        )
    except ValueError as error:
        raise Failure(error) from None
    if as_json:
        print_json({"token": signed})
    else:
        print(signed)
